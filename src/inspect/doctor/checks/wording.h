// Phrases that several checks use.
#pragma once

#include "inspect/doctor/install/install.h"
#include "inspect/doctor/install/machine.h"

namespace cuwhy::doctor {

// "the driver (535.104.05) is for CUDA 12.2".
std::string driver_text(const Driver& driver);

// "driver 525 or later".
std::string needed_driver_text(const std::string& cuda);

std::string update_driver_text();

// How to get a build of this part that fits the environment.
std::string rebuild_text(const Install& install, const Part& part);

// "LD_LIBRARY_PATH" or "LD_PRELOAD" if that is how the library was found, else empty.
std::string variable_behind(const Loaded& loaded);

// How to keep that variable from picking the library.
std::string unset_text(const Loaded& loaded);

}  // namespace cuwhy::doctor
