// NVIDIA's own libraries and tools, which carry a runtime of their own. We never run their kernels.
#pragma once

#include <array>
#include <string_view>

#include "core/support/files.h"

namespace cuwhy::shims {

struct ClosedLibrary {
  std::string_view file;  // How its name starts.
  const char* name;       // Null for one that does without the driver, and runs nothing on a GPU.
};

inline constexpr auto kClosedLibraries = std::to_array<ClosedLibrary>({
    {"libcudnn", "cuDNN"},       {"libcufft", "cuFFT"},
    {"libcusolver", "cuSOLVER"}, {"libcusparse", "cuSPARSE"},
    {"libcudss", "cuDSS"},       {"libcurand", "cuRAND"},
    {"libnccl", "NCCL"},         {"libcublas", "a cuBLAS that was loaded by its path"},
    {"libnvjpeg", "nvJPEG"},     {"libnpp", "NPP"},
    {"libnvshmem", "NVSHMEM"},   {"libcufile", "cuFile"},
    {"libnvrtc", nullptr},       {"libnvJitLink", nullptr},
    {"libnvvm", nullptr},        {"libcupti", nullptr},
    {"libtorch_cpu", nullptr},  // Old versions link CUPTI into it.
    {"ptxas", nullptr},          {"nvlink", nullptr},
    {"cicc", nullptr},
});

// Null if the file is not one of them.
inline const ClosedLibrary* closed_library(std::string_view path) {
  for (const ClosedLibrary& library : kClosedLibraries) {
    if (file_name_of(path).starts_with(library.file)) return &library;
  }
  return nullptr;
}

}  // namespace cuwhy::shims
