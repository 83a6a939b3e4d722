// `cuwhy run --batch`: the parent's side. python/cuwhy/bundles/feeding.py hands the batches to the program.
#pragma once

#include <optional>

#include "cli/commands.h"
#include "virtual_gpu/bundle/file.h"

namespace cuwhy::cli {

// Reads the bundle, and takes the recorded GPU's profile into the options.
Result<bundle::Contents> read_batches(RunRequest& request);

// Throws if it cannot.
void offer_batches(const bundle::Contents& batches, const std::string& session_folder);

// If the program never took them, or if what it took may not hold the fault.
std::optional<Unchecked> gap_in_feeding(const std::string& session_folder, bool found_fault);

}  // namespace cuwhy::cli
