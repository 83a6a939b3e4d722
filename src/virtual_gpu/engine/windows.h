// The generic addresses of what is not global memory. They lie between the host's addresses and the
// devices', and each array has a range to itself, so that its bounds are its own.
#pragma once

#include "core/support/integers.h"

namespace cuwhy::engine {

inline constexpr int kWindowBits = 44;
inline constexpr u64 kSharedWindow = u64{0x9} << kWindowBits;
inline constexpr u64 kLocalWindow = u64{0xA} << kWindowBits;
inline constexpr u64 kParamWindow = u64{0xB} << kWindowBits;
inline constexpr u64 kFunctionWindow = u64{0xC} << kWindowBits;

constexpr u64 window_of(u64 address) { return address >> kWindowBits << kWindowBits; }
constexpr bool is_in_window(u64 address) {
  return address >= kSharedWindow && window_of(address) <= kFunctionWindow;
}

// Shared addresses are 32 bits wide; range 0 stays empty to catch null pointers.
inline constexpr int kSharedRangeBits = 22;
inline constexpr u32 kMostSharedArrays = 500;
inline constexpr u32 kLargestSharedArray = 1 << 20;

// A matrix descriptor holds only 18 bits of an address, so neighbouring arrays differ in those by more than
// static shared memory can take.
constexpr u32 shared_address(u32 array) {
  constexpr u32 kAlignment = 4096;
  return ((array + 1) << kSharedRangeBits) + (3 << 19) + (array + 1) * 13 % 128 * kAlignment;
}

// The arrays of a cluster's other blocks follow the block's own, this many for each rank.
inline constexpr u32 kArraysOfRank = 30;
inline constexpr u32 kMostClusterBlocks = 16;
inline constexpr u64 kRankPitch = u64{kArraysOfRank} << kSharedRangeBits;

constexpr u64 shared_array_at(u64 generic) { return ((generic - kSharedWindow) >> kSharedRangeBits) - 1; }

// A local address names the call depth and the array. It is the same in every thread.
inline constexpr int kLocalRangeBits = 21;
inline constexpr int kLocalDepthShift = 34;
inline constexpr u32 kMostLocalArrays = 1 << (kLocalDepthShift - kLocalRangeBits);
inline constexpr u32 kDeepestCall = (1 << (kWindowBits - kLocalDepthShift)) - 1;
inline constexpr u32 kLargestFrame = 512 << 10;  // CUDA's limit of local memory for a thread.

constexpr u64 local_address(u32 array, u64 depth = 0) {
  return kLocalWindow + (depth << kLocalDepthShift) + (u64{array} << kLocalRangeBits) + (3 << 18);
}
constexpr u32 local_array_at(u64 address) { return (address >> kLocalRangeBits) % kMostLocalArrays; }
constexpr u32 local_depth_at(u64 address) { return (address - kLocalWindow) >> kLocalDepthShift; }

inline constexpr u64 kParamAddress = kParamWindow + (u64{1} << (kWindowBits - 1));
inline constexpr u32 kMostParameterBytes = 32764;
inline constexpr int kParameterRangeBits = 17;
inline constexpr u32 kFirstParameterByte = 1 << 15;

// Each of a kernel's parameters has a range too. The low 32 bits of an address are enough to name it.
constexpr u64 parameter_address(u64 number, u32 offset) {
  return kParamAddress + (number << kParameterRangeBits) + kFirstParameterByte + offset;
}
constexpr u64 parameter_at(u64 address) { return (address - kParamAddress) >> kParameterRangeBits; }
// Among all the parameters' bytes.
constexpr u64 parameter_offset_at(u64 address) {
  return address - parameter_address(parameter_at(address), 0);
}

constexpr u64 function_address(u32 number) { return kFunctionWindow + u64{number} * 16; }

}  // namespace cuwhy::engine
