// From a fault in any kernel to why it happened, with no knowledge of the kernel's source.
#pragma once

#include "core/finding/finding.h"
#include "virtual_gpu/engine/launch.h"

namespace cuwhy::cause {

struct Explanation {
  std::optional<u64> base;             // The pointer that a bad address was computed from.
  std::optional<u64> buffer_elements;  // As in `Access`.
  bool explains_stray_pointer = false;
  std::vector<Cause> causes;
  std::vector<std::string> notes;
  std::vector<std::string> help;
};

// For a bad address, an assertion or a trap; empty for other faults. Global memory is left as it was.
Explanation explain(const engine::LaunchConfig& config, const engine::Fault& fault);

}  // namespace cuwhy::cause
