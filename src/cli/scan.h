// What `cuwhy scan` adds to a run.
#pragma once

#include "cli/commands.h"
#include "cli/session_folder.h"

namespace cuwhy::cli {

// These switch off trackers, hubs and compilers.
Variables scan_variables(const RunRequest& request, const std::string& session_folder);

// The folders that the job is likely to write below.
std::vector<std::string> likely_outputs(const RunRequest& request);

std::string refusal_to_scan(std::string_view reason);

}  // namespace cuwhy::cli
