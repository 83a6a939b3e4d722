// The places from which the calling thread has made calls before. A job has thousands, and meets each only
// once a step, when it has left the processor's caches. So each fetches those that came after it before.
#pragma once

#include <optional>
#include <span>

#include "preload/recorder/recording.h"

namespace cuwhy::recorder::site_cache {

// A place with no more slots than this fills one cache line.
inline constexpr size_t kNearSlots = 4;

// A place is a key, and what the stack holds in some slots. Those are in bytes from `depth`, which the key
// must include.
std::optional<Text> find(const Recording& recording, u64 key, u64 depth);
void add(const Recording& recording, u64 key, u64 depth, std::span<const u32> slots, Text site);

}  // namespace cuwhy::recorder::site_cache
