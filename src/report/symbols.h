// Source lines for native frames, from the binaries' own debug information.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "core/finding/finding.h"

namespace cuwhy::report {

class Symbols {
 public:
  Symbols();
  ~Symbols();

  // Each native frame gains what is known of it, and a frame for each call that was inlined there.
  Stack resolve(const Stack& stack);

 private:
  class Binary;

  std::map<std::string, std::unique_ptr<Binary>> binaries_;
};

}  // namespace cuwhy::report
