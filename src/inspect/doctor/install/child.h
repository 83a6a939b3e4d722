// A child process whose output we want, and which may crash or hang without taking us along.
#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <vector>

#include "core/support/result.h"

namespace cuwhy::doctor {

class Child {
 public:
  // Both of its outputs are captured, and it has no input. `body` gives its exit status.
  explicit Child(const std::function<int()>& body);
  explicit Child(const std::vector<std::string>& command);
  Child(const Child&) = delete;
  ~Child();

  // The output, if it ends in time with status 0.
  Result<std::string> finish(std::chrono::seconds patience);

 private:
  int pid_ = -1;
  int output_ = -1;
};

}  // namespace cuwhy::doctor
