// What a red zone holds. `zone_word` in own_kernels.ptx computes the same.
//
// A write shows only if it changes a byte, and a kernel that overruns often stores what it made of a zone:
// - A copy would not show if all zones were alike, so the low bits differ by slot and by place.
// - Adding a little shows only in a tiny number, and a clamp or a minimum only in a large one. Additions go
//   anywhere, and clamps run on from the tensor's end. So only the third word after it is large: no double
//   has its exponent there.
// No type reads them as NaN, which would spread from a kernel that only reads too far.
#pragma once

#include "core/support/integers.h"

namespace cuwhy::recorder {

// `distance` counts bytes from the tensor's end, or is negative before its start.
constexpr u8 zone_byte(u16 key, i32 distance) {
  constexpr u32 kTiny = 0xa590a590;
  constexpr u32 kLarge = 0x43904390;
  const u32 mixed = (key + static_cast<u32>(distance >> 2) * 1021) * 65;
  const u32 word = (distance >> 2 == 2 ? kLarge : kTiny) + (mixed & 0x3f) + (mixed << 10 & 0x3f0000);
  return static_cast<u8>(word >> 8 * (distance & 3));
}

}  // namespace cuwhy::recorder
