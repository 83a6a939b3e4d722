// The files that `--suppress` names.
#pragma once

#include "core/support/result.h"
#include "report/suppression.h"

namespace cuwhy::cli {

// Theirs in order, and then the built-in list.
Result<std::vector<report::Suppression>> read_suppressions(const std::vector<std::string>& paths);

}  // namespace cuwhy::cli
