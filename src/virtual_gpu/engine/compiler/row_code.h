// Moves between a vector of lanes whose words lie together in memory, and a register for each word.
#pragma once

#include "virtual_gpu/engine/compiler/assembler.h"

namespace cuwhy::engine {

// A lane has 1, 2 or 4 words.
void load_rows(Assembler& code, const Xbyak::RegExp& rows, std::span<const Vector> words);
// Overwrites `staged`, which are as many as `words`.
void store_rows(Assembler& code, const Xbyak::RegExp& rows, std::span<const Vector> words,
                std::span<const Vector> staged);

}  // namespace cuwhy::engine
