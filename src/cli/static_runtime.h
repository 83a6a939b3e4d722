#pragma once

#include <optional>
#include <string>

#include "core/finding/finding.h"

namespace cuwhy::cli {

// For a command that never reached the shims: says so if that is because it has a CUDA runtime
// of its own linked in.
std::optional<Unchecked> find_static_runtime(const std::string& command);

}  // namespace cuwhy::cli
