// The program's own NVRTC does the compiling. We stand in front of it so that it is asked for PTX, and so
// that the program gets that PTX when it asks for machine code.
#pragma once

#include "preload/shims/entry.h"

namespace cuwhy::shims {

// Null, with the reason recorded, if the real library or its function cannot be found.
Function find_nvrtc_entry(int major, const char* name) noexcept;

}  // namespace cuwhy::shims
