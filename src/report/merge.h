#pragma once

#include <vector>

#include "report/journals.h"
#include "report/report.h"

namespace cuwhy::report {

// One report from the journals of all processes.
Report merge(Program program, const session::Options& options, std::vector<Journal> journals,
             std::vector<Suppression> suppressions = {});

}  // namespace cuwhy::report
