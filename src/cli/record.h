#pragma once

#include <string>
#include <vector>

#include "core/support/integers.h"
#include "report/report.h"

namespace cuwhy::cli {

struct RecordRequest {
  std::vector<std::string> command;
  std::vector<std::string> report_paths;
  std::string bundle_folder;  // Empty for the default.
  std::string capture;
  u64 from_step = 0;
  bool require_clean = false;
  bool guard = false;
  u64 guard_memory = 0;  // 0 for the default.
  bool exception_log = false;
  std::vector<std::string> without;
  bool self_test = false;
};

// Runs the command to its end. Throws if it cannot be set up.
report::Report record_job(const RecordRequest& request);

int record(const RecordRequest& request);

}  // namespace cuwhy::cli
