// What a cubin's metadata says of its kernels. Its machine code is never read.
#pragma once

#include "core/binary/elf.h"

namespace cuwhy::binary {

// The registers of one thread; 0 if it does not say.
u32 register_count(const Elf& cubin, std::string_view kernel);

}  // namespace cuwhy::binary
