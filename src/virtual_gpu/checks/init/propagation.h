// Which bits of a lanewise op's result depend on undefined bits of its inputs.
#pragma once

#include <array>

#include "virtual_gpu/engine/program.h"

namespace cuwhy::checks {

struct Operands {
  std::array<u64, 4> values{};
  std::array<u64, 4> undefined{};
};

// As opposed to what only moves, packs or picks bits, as the copy of a structure may.
bool is_arithmetic(const engine::Op& op);

u64 undefined_result(const engine::Op& op, const Operands& operands);

}  // namespace cuwhy::checks
