#pragma once

#include <string>
#include <vector>

#include "core/support/integers.h"

namespace cuwhy::cli {

struct RecordRequest {
  std::vector<std::string> command;
  std::vector<std::string> report_paths;
  std::string bundle_folder;  // Empty for the default.
  std::string capture;
  u64 from_step = 0;
  bool require_clean = false;
};

int record(const RecordRequest& request);

}  // namespace cuwhy::cli
