// The driver, the GPUs and the CUDA compiler.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "inspect/doctor/install/child.h"

namespace cuwhy::doctor {

struct Gpu {
  int arch = 0;  // 10 x major + minor.
  std::string name;
};

struct Driver {
  std::string path;       // Of libcuda.so.1. Empty if there is none, or if the user described the driver.
  std::string version;    // "535.104.05", if the file's name tells.
  std::string cuda;       // "12.2".
  int status = 0;         // Of cuInit.
  std::string silence;    // Why it gave no answer, if it hung or crashed.
  std::vector<Gpu> gpus;  // One for each architecture.
};

// Starting a driver takes seconds, so it is asked in the background.
class DriverQuery {
 public:
  DriverQuery();
  Driver answer();

 private:
  Child child_;
};

struct Compiler {
  std::string path;
  std::string cuda;
};

// The nvcc that PyTorch would build an extension with.
std::optional<Compiler> find_compiler();

// The release that nvcc's banner names, wherever that stands in `text`. Empty if it does not.
std::string release_in_banner(std::string_view text);

bool runs_under_wsl();

}  // namespace cuwhy::doctor
