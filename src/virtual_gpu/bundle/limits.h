// What a bundle may hold. docs/bundles.md states these, and none may ever be lowered.
#pragma once

#include "core/support/integers.h"

namespace cuwhy::bundle {

inline constexpr u64 kMostData = u64{1} << 30;
inline constexpr u64 kLongestManifest = 16 << 20;
inline constexpr u64 kMostAllocations = 1 << 15;
inline constexpr size_t kDeepestNesting = 32;
inline constexpr u32 kMostKeys = 256;  // Of one object in the manifest.

}  // namespace cuwhy::bundle
