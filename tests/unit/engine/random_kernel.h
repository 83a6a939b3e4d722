// Kernels of no purpose that mix what the compiler takes on with what it must leave alone.
#pragma once

#include <random>
#include <string>

#include "core/support/integers.h"

namespace cuwhy::test {

// A block stays within its own part of %a0, unless %a2 or an offset pushes it out of the allocation's end.
inline constexpr u32 kBytesOfBlock = 32 << 10;
inline constexpr const char* kRandomKernelDeclarations = ".shared .align 16 .b8 tile[8192];";

// The body for a Rig, for up to 160 threads. Threads of a block may race, and blocks do not.
std::string random_kernel(std::mt19937& random);

}  // namespace cuwhy::test
