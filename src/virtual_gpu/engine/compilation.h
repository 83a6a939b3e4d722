#pragma once

#include "core/support/integers.h"

namespace cuwhy::engine {

// Which stretches of a kernel become machine code. The results are the same.
enum class Compilation : u8 { Never, Always, WhenHot };

// CUWHY_COMPILE may say `never` or `always`.
Compilation default_compilation();

}  // namespace cuwhy::engine
