// What `cuwhy data` is asked to check.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/support/integers.h"

namespace cuwhy::data {

inline constexpr i64 kMostClasses = 65536;

struct Request {
  std::vector<std::string> paths;
  std::string config;
  std::optional<i64> classes;
  std::optional<i64> ignore;
  bool reduce_zero_label = false;
  std::vector<std::string> arrays;
  std::string launcher;  // As OpenMMLab's `--launcher`; empty if it is not known.
};

}  // namespace cuwhy::data
