// From logs to a report.
#pragma once

#include <string>
#include <vector>

#include "core/support/result.h"
#include "inspect/triage/input.h"
#include "report/report.h"

namespace cuwhy::triage {

struct Log {
  std::string name;
  Source bytes;
};

// The logs are read as parts of one bug report. What cannot be read is listed as unchecked.
report::Report triage(std::vector<Log> logs);

}  // namespace cuwhy::triage
