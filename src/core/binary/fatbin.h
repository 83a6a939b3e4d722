// The fat binary: nvcc's container for one module's PTX and machine code.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/binary/register_limit.h"
#include "core/support/integers.h"
#include "core/support/result.h"

namespace cuwhy::binary {

using Bytes = std::span<const u8>;

inline constexpr u64 kLargestPtx = u64{1} << 30;

struct Image {
  enum class Kind : u8 { Ptx, MachineCode, Other };
  enum class Compression : u8 { None, Lz4, Zstd };
  // Which other GPUs it is for: all that the usual rules allow, its family (sm_100f), or none (sm_90a).
  enum class Reach : u8 { Usual, Family, Exact };

  Kind kind{};
  Compression compression{};
  int arch = 0;  // 10 x major + minor.
  Bytes payload;
  u64 unpacked_size = 0;
  Reach reach{};
  u16 format_major = 0;  // Of PTX, its ISA version.
  u16 format_minor = 0;
  u32 register_limit = kNoRegisterLimit;  // By the options that it is to be compiled with.

  // Whether a GPU of this architecture can run it, or compile it.
  bool serves(int gpu) const;
};

struct Fatbin {
  std::vector<Image> images;
  u64 size = 0;  // Of the container; in a section, the next one follows.

  // The PTX that a GPU of this architecture would compile, else the nearest newer one; null if none.
  const Image* best_ptx(int arch) const;
};

bool is_fatbin(Bytes bytes);

// `bytes` starts at the container and may run past its end. Nothing outside `bytes` is read.
Result<Fatbin> read_fatbin(Bytes bytes);

Result<std::string> unpack(const Image& image);

}  // namespace cuwhy::binary
