// The folder that `--bundle` names.
#pragma once

#include <string>

#include "core/support/result.h"
#include "report/report.h"

namespace cuwhy::cli {

// Its kernel or operator, as part of a file's name: "gather_rows".
std::string file_name_for(const Finding& finding);

// The program's interpreter, if the replay of an operator would otherwise take another.
std::string python_for_replay(const Finding& finding, const std::vector<std::string>& command);

// Makes it if need be, and finds out now, not after a long job, whether it can be written.
Result<> prepare_bundle_folder(const std::string& folder);

// Has the processes of this session leave drafts. Throws if it cannot.
void ask_for_drafts(const std::string& session_folder);

// Unless `folder` is empty, each error gets a bundle from its draft, or a note that says why it has none.
void save_bundles(report::Report& report, const std::string& session_folder, const std::string& folder);

}  // namespace cuwhy::cli
