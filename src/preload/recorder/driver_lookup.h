// Programs also get the driver's functions by name: Triton from dlsym, and a static runtime or cuda-python
// from cuGetProcAddress. They are given ours, but NVIDIA's closed libraries are left with the driver's.
#pragma once

#include <span>
#include <string_view>

#include "preload/recorder/driver.h"

namespace cuwhy::recorder {

inline constexpr u64 kPerThreadFlag = 2;
inline constexpr int kUnknownVersion = 0;

struct Hook {
  DriverFunction* real;
  void* ours;
  // What cuGetProcAddress calls it, and for which versions; empty if that never gives it.
  const char* public_name = "";
  int since = 0;
  int until = 0;
  bool is_per_thread = false;
  bool has_stream = false;
};

std::span<const Hook> hooks();

bool is_nvidias_or_ours(std::string_view path);

// After a successful look-up of `name` for this version of CUDA.
void substitute(u64 caller, const char* name, void** function, int version, u64 flags) noexcept;

}  // namespace cuwhy::recorder
