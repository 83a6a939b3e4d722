#include "preload/recorder/settings.h"

#include <cstdlib>
#include <cstring>

#include "core/ring/ring.h"

namespace cuwhy::recorder {

const Settings& settings() noexcept {
  static const Settings chosen = [] {
    const char* guard = std::getenv(kGuardVariable);
    const char* without = std::getenv(kWithoutVariable);
    const auto is_on = [&](const char* name) {
      return without == nullptr || std::strstr(without, name) == nullptr;
    };
    Settings read{.marks_graphs = is_on(kGraphMarkers), .maps_guard_pages = is_on(kGuardPages)};
    if (guard != nullptr && *guard != '\0') read.guard_budget = std::strtoull(guard, nullptr, 10);
    return read;
  }();
  return chosen;
}

}  // namespace cuwhy::recorder
