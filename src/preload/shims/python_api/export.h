#pragma once

#include <string>

// A function that python/cuwhy/native/core.py calls through ctypes.
#define CUWHY_PYTHON_API extern "C" [[gnu::visibility("default")]]

namespace cuwhy {

// For a string that is returned to Python. It lasts until the thread's next one.
inline const char* keep(std::string text) {
  thread_local std::string kept;
  kept = std::move(text);
  return kept.c_str();
}

}  // namespace cuwhy
