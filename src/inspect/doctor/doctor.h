// Inspects a Python environment or single binaries, and loads none of them.
#pragma once

#include <string>
#include <vector>

#include "core/support/result.h"
#include "report/report.h"

namespace cuwhy::doctor {

struct Request {
  std::vector<std::string> paths;  // Files and folders. None for the whole environment.
  std::string python;              // Empty for the one on the path.
  int gpu_arch = 0;                // 0 for this machine's GPUs.
  std::string driver;              // A driver's version or its CUDA version. Empty for this machine's.
};

Result<report::Report> examine(const Request& request);

}  // namespace cuwhy::doctor
