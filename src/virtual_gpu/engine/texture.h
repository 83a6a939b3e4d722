// What a texture or surface object describes. The object's handle is the device address of one of these.
#pragma once

#include <array>

#include "core/support/integers.h"

namespace cuwhy::engine {

struct Texture {
  static constexpr u64 kMagic = 0x6572'7574'7865'5400;
  // These two are numbered as in CUDA's runtime.
  enum Kind : u8 { Signed, Unsigned, Float };
  enum Edge : u8 { Wrap, Clamp, Mirror, Border };

  u64 magic = kMagic;
  u64 address = 0;
  u64 pitch = 0;
  std::array<u32, 3> size{1, 1, 1};  // The last counts layers, and the faces of cubes.
  u8 channels = 1;
  u8 channel_bytes = 1;
  u8 kind = Signed;
  u8 interpolates = 0;
  u8 scales_coordinates = 0;  // They run from 0 to 1.
  u8 scales_values = 0;       // Integers are read as floats up to 1.
  std::array<u8, 3> edges{Border, Border, Border};
  std::array<u32, 4> border{};

  u32 texel_bytes() const { return channels * channel_bytes; }
  u64 row_at(u64 y, u64 z) const { return address + (z * size[1] + y) * pitch; }
};

}  // namespace cuwhy::engine
