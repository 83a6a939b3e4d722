#include "preload/recorder/work.h"

#include <cstring>

#include "preload/recorder/objects.h"

namespace cuwhy::recorder {

Work named_work(Kind kind, const char* function, Handle stream) {
  return {.kind = kind, .kernel = {.name = function, .identity = address_of(function)}, .stream = stream};
}

Launch launch_of(const Work& work, Text site) {
  return {.stream = work.stream,
          .grid = work.grid,
          .block = work.block,
          .dynamic_shared_bytes = static_cast<u32>(work.dynamic_shared_bytes),
          .site = site,
          .lane = kNoLane};
}

std::string_view argument_buffer(const Work& work) {
  enum : u64 { kEnd, kBuffer, kSize };
  const char* buffer = nullptr;
  const size_t* size = nullptr;
  for (void** pair = work.extra; pair != nullptr && address_of(pair[0]) != kEnd; pair += 2) {
    if (address_of(pair[0]) == kBuffer) buffer = static_cast<const char*>(pair[1]);
    if (address_of(pair[0]) == kSize) size = static_cast<const size_t*>(pair[1]);
  }
  return buffer != nullptr && size != nullptr ? std::string_view(buffer, *size) : std::string_view();
}

void visit_arguments(const Work& work, bool with_stale, const std::function<void(ArgumentWord)>& visit) {
  constexpr size_t kShort = 64;
  u32 number = 0;
  const auto visit_bytes = [&](const void* bytes, size_t size, size_t sure) {
    const size_t end = with_stale ? size : std::min(size, sure);
    for (size_t at = 0; bytes != nullptr && at + sizeof(u64) <= end; at += sizeof(u64)) {
      ArgumentWord word{0, number + static_cast<u32>(at / sizeof(u64)), at >= sure};
      std::memcpy(&word.value, static_cast<const char*>(bytes) + at, sizeof word.value);
      visit(word);
    }
    number += static_cast<u32>(size / sizeof(u64));
  };
  for (const std::span<const u64> words : work.library_words)
    visit_bytes(words.data(), words.size_bytes(), 0);
  const std::string_view buffer = argument_buffer(work);
  visit_bytes(buffer.data(), buffer.size(), kShort);
  if (work.arguments == nullptr) return;
  void** argument = work.arguments;
  for (const u32 size : parameter_sizes(work.kernel))
    visit_bytes(*argument++, size, size <= kShort ? size : sizeof(u64));
}

}  // namespace cuwhy::recorder
