#include "virtual_gpu/engine/compilation.h"

#include <cstdlib>
#include <string_view>

namespace cuwhy::engine {

Compilation default_compilation() {
  static const Compilation chosen = [] {
    const char* text = std::getenv("CUWHY_COMPILE");
    const std::string_view wanted = text != nullptr ? text : "";
    if (wanted == "never") return Compilation::Never;
    return wanted == "always" ? Compilation::Always : Compilation::WhenHot;
  }();
  return chosen;
}

}  // namespace cuwhy::engine
