#pragma once

#include <string>
#include <string_view>

#include "core/support/integers.h"

namespace cuwhy::binary {

inline constexpr u32 kNoRegisterLimit = 255;
// The largest block has room for this many in each thread.
inline constexpr u32 kRegistersThatAlwaysFit = 64;

// The most registers that these options of ptxas or NVRTC allow a thread. They may lie among other bytes.
u32 register_limit_in(std::string_view options);

// Our compilers hand over PTX in place of machine code, so a comment at its end keeps their limit.
// Empty if there is none.
std::string register_limit_comment(u32 limit);
u32 register_limit_of_ptx(std::string_view ptx);

}  // namespace cuwhy::binary
