// Searches memory for NaNs and infinities, also where the type of its elements is not known.
#pragma once

#include <span>

#include "virtual_gpu/device/work/touch.h"

namespace cuwhy::device {

bool holds_nan(std::span<const u8> bytes, Elements elements);
bool holds_infinity(std::span<const u8> bytes, Elements elements);

}  // namespace cuwhy::device
