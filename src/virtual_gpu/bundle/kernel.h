// A launch as a bundle, and back.
#pragma once

#include <optional>
#include <variant>

#include "virtual_gpu/bundle/draft.h"
#include "virtual_gpu/bundle/file.h"
#include "virtual_gpu/bundle/footprint.h"

namespace cuwhy::bundle {

// By memory::Kind. The format fixes these names.
inline constexpr auto kMemoryKinds = std::to_array<std::string_view>(
    {"device", "variable", "constant", "reserved", "managed", "pinned", "registered"});

// For a launch that gave this finding. The draft points into the arguments, and into the program's memory.
Result<Draft> draft_launch(const engine::Launch& launch, const engine::Module& module,
                           const Footprint& footprint, const Finding& finding);

// Runs the launch on memory of its own, and returns its fault if it has one. The manifest has passed
// `read_summary`. A launch that waits for memory to change has hung only if nothing `may_release` it.
using Replayed = std::optional<std::variant<Finding, Unchecked>>;
Result<Replayed> replay_launch(Contents contents, u64 step_limit, bool may_release);

}  // namespace cuwhy::bundle
