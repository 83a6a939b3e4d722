#include "inspect/data/label.h"

#include <fmt/core.h>

namespace cuwhy::data {

std::string label_text(Label value) {
  if (std::isnan(value)) return "nan";
  if (is_whole(value) && value >= -0x1p63L && value < 0x1p64L) {
    return value < 0 ? std::to_string(static_cast<i64>(value)) : std::to_string(static_cast<u64>(value));
  }
  const auto single = static_cast<float>(value);
  return single == value ? fmt::format("{}", single) : fmt::format("{}", static_cast<double>(value));
}

}  // namespace cuwhy::data
