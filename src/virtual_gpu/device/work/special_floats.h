// Searches memory for NaNs and infinities, also where the type of its elements is not known.
#pragma once

#include <span>

#include "virtual_gpu/device/work/touch.h"

namespace cuwhy::device {

// From the most harmless on. Masks hold minus infinity on purpose.
enum class Special : u8 { None, MinusInfinity, Infinity, Nan };

struct Worst {
  Special value = Special::None;
  Elements elements = Elements::Unknown;  // If they were not known, what they look like.
};

Worst worst_in(std::span<const u8> bytes, Elements elements);
// Singles or bfloats below 2^40. No sum of their products overflows.
bool are_moderate(std::span<const u8> bytes, Elements elements);
// Among words of any type, as a kernel's parameters are.
bool has_infinite_single(std::span<const u8> bytes);
inline bool is_finite(std::span<const u8> bytes, Elements elements) {
  return worst_in(bytes, elements).value == Special::None;
}

}  // namespace cuwhy::device
