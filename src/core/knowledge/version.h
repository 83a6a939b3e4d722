// Versions of packages, toolkits and drivers.
#pragma once

#include <compare>
#include <map>
#include <string>
#include <string_view>

namespace cuwhy::knowledge {

// By `package_key`. Besides packages: "python", "cuda" (what PyTorch was built with), "nvcc", "cudnn",
// "nccl", "driver", "driver_cuda" (the newest CUDA that the driver runs), "gpu", "gpu_arch" ("8.6") and "os"
// ("linux", "windows").
using Versions = std::map<std::string, std::string>;

// As PyPI compares names: "Flash_Attn" gives "flash-attn".
std::string package_key(std::string_view name);

// By the leading numbers only, so "1.10" is above "1.9.1" and equal to "1.10.0a0+cu111".
std::strong_ordering compare_versions(std::string_view left, std::string_view right);

// `range` is like ">=1.8,<1.9 | 2.0.1": a comma is "and", a bar is "or". Without an operator, "1.8" is
// any 1.8.x, and a word ("windows") is itself.
bool is_within(std::string_view version, std::string_view range);

}  // namespace cuwhy::knowledge
