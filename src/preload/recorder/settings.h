// The options of `cuwhy record` that reach the recorded process.
#pragma once

#include <optional>

#include "core/support/integers.h"

namespace cuwhy::recorder {

struct Settings {
  std::optional<u64> guard_budget;  // 0 for the default.
  bool marks_graphs = true;
  bool maps_guard_pages = true;
};

const Settings& settings() noexcept;

}  // namespace cuwhy::recorder
