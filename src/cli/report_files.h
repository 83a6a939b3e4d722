// The files that `--report` names.
#pragma once

#include <string>
#include <vector>

#include "cli/inputs.h"
#include "core/support/result.h"
#include "report/report.h"

namespace cuwhy::cli {

// Finds out now, not after a long job, whether the reports may be written. It removes earlier reports, even
// if it refuses another path, so that none outlives a run that ends without one.
Result<> claim_reports(const std::vector<std::string>& paths, const Inputs& inputs);

// Prints the report, writes it to the files, and returns the exit status.
int conclude(const report::Report& report, const std::vector<std::string>& paths, bool require_clean = false);

// The same, with the exit statuses of the commands that run nothing.
int conclude_inspection(const report::Report& report, const std::vector<std::string>& paths);

}  // namespace cuwhy::cli
