// The values in global memory that a fault may be blamed on, each put to the test.
#pragma once

#include "virtual_gpu/cause/counterfactual.h"

namespace cuwhy::cause {

struct Suspect {
  enum class Role : u8 {
    Operand,    // The address or the asserted condition is computed from it.
    Bound,      // It is what an index was compared with: the end of a loop, say.
    Condition,  // It decided one of the last branches.
  };

  u64 address = 0;
  ptx::Type type{};  // As the kernel used it.
  u64 bits = 0;
  Role role{};
  bool is_read_by_all = false;
  // The nearest integer, on the way to 0, with which the fault is gone.
  std::optional<i64> nearest_good;

  std::string value() const;
  i64 integer() const;
};

struct Suspects {
  std::vector<Suspect> confirmed;  // Another value in its place removes the fault.
  std::vector<Suspect> untested;   // Operands for which that could not be told.
  bool depends_on_memory = false;
};

Suspects find_suspects(Rerun& rerun, const DataflowGraph& graph, const engine::Fault& fault, u64 base);

}  // namespace cuwhy::cause
