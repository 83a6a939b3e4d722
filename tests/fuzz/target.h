// What a libFuzzer target defines, and needs to reach readers that take a path.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <span>
#include <string>
#include <string_view>

#include "core/support/integers.h"

namespace cuwhy::fuzz {

using Input = std::span<const u8>;

inline std::string_view as_text(Input input) {
  return {reinterpret_cast<const char*>(input.data()), input.size()};
}

// Valid until the next call.
inline std::string as_file(Input input) {
  static const int file = memfd_create("input", 0);
  if (ftruncate(file, 0) != 0 || pwrite(file, input.data(), input.size(), 0) != std::ssize(input))
    std::abort();
  return "/proc/self/fd/" + std::to_string(file);
}

// Reads every byte, so that the sanitizer sees a view that reaches too far.
inline void touch(std::string_view text) {
  [[maybe_unused]] static volatile size_t hash;
  hash = std::hash<std::string>{}(std::string(text));
}

}  // namespace cuwhy::fuzz

#define CUWHY_FUZZ(function)                                                   \
  extern "C" int LLVMFuzzerTestOneInput(const cuwhy::u8* bytes, size_t size) { \
    function({bytes, size});                                                   \
    return 0;                                                                  \
  }
