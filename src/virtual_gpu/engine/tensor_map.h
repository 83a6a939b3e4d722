// What a CUtensorMap holds. CUDA keeps its 128 bytes opaque, so the layout is ours.
#pragma once

#include <array>

#include "core/support/integers.h"

namespace cuwhy::engine {

// The first axis is the innermost.
struct TensorMap {
  static constexpr u32 kMostAxes = 5;
  static constexpr u32 kBytes = 128;
  // As PTX numbers them, in `tensormap.replace`.
  enum Type : u8 { U8, U16, U32, S32, U64, S64, F16, F32, F32Flushed, F64, BF16, TF32, TF32Flushed };
  static constexpr std::array<u8, 13> kTypeSizes = {1, 2, 4, 4, 8, 8, 2, 4, 4, 8, 2, 4, 4};

  u64 address = 0;
  u64 spare = 0;                             // CUTLASS clears a bit here, for the sake of old drivers.
  std::array<u64, kMostAxes - 1> strides{};  // In bytes, from the second axis on.
  std::array<u32, kMostAxes> sizes{};
  std::array<u32, kMostAxes> box{};
  std::array<u32, kMostAxes> steps{};
  u8 last_axis = 0;
  u8 type = 0;
  u8 interleave = 0;
  u8 swizzle = 0;       // 1 to 3 for rows of 32 to 128 bytes.
  u8 swizzle_atom = 0;  // 0 for 16 bytes, 1 for 32.
  u8 fills_with_nan = 0;
};
static_assert(sizeof(TensorMap) <= TensorMap::kBytes);

// PTX ISA, "Swizzling Modes": the atoms of a row change places by the address's bits from 7 up.
constexpr u64 swizzled(u64 address, u32 row_bytes, u32 atom_bytes, u32 first_row = 0) {
  return address ^ ((address >> 7) - first_row) % (row_bytes / atom_bytes) * atom_bytes;
}

}  // namespace cuwhy::engine
