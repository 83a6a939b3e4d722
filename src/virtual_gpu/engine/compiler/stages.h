// Groups a trace's vector steps into loops.
#pragma once

#include <optional>

#include "virtual_gpu/engine/compiler/register_facts.h"
#include "virtual_gpu/engine/compiler/trace.h"

namespace cuwhy::engine {

// Steps that run as one loop, or one step that cannot be fused.
struct Stage {
  std::vector<VectorStep> steps;
  SlotSet needed;                 // The slots whose storage is read after it.
  std::optional<u16> float_mode;  // None if any will do.
  bool loads = false;
  bool stores = false;
};

bool can_fuse(const VectorStep& step);

// Without the steps whose results nobody reads.
std::vector<Stage> stages_of(const Trace& trace, const Registers& layout);

}  // namespace cuwhy::engine
