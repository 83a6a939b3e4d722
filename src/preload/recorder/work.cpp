#include "preload/recorder/work.h"

#include <cstring>

#include "preload/recorder/objects.h"
#include "preload/shims/packed_arguments.h"

namespace cuwhy::recorder {

Work named_work(Kind kind, const char* function, Handle stream) {
  return {
      .kind = kind,
      .kernel = {.name = function, .identity = address_of(function) ^ (u64{static_cast<u32>(kind)} << 56)},
      .stream = stream};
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
  const std::span<const u8> bytes = shims::packed_arguments(work.extra);
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

void visit_arguments(const Work& work, bool with_stale, const std::function<void(ArgumentWord)>& visit) {
  constexpr size_t kShort = 64;
  // PyTorch's strided kernels take a closure of about this size, with its pointers last.
  constexpr size_t kClosure = 1024;
  u32 number = 0;
  const auto visit_bytes = [&](const void* bytes, size_t size, size_t sure_start, size_t sure_end = 0) {
    for (size_t at = 0; bytes != nullptr && at + sizeof(u64) <= size; at += sizeof(u64)) {
      ArgumentWord word{0, number + static_cast<u32>(at / sizeof(u64)),
                        at >= sure_start && at + sure_end < size};
      if (word.may_be_stale && !with_stale) continue;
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
    visit_bytes(*argument++, size, sizeof(u64), size <= kClosure ? kShort : 0);
}

}  // namespace cuwhy::recorder
