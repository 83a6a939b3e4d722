// `cuwhy data`: from a request to a report.
#pragma once

#include <functional>

#include "inspect/data/plan.h"
#include "report/report.h"

namespace cuwhy::data {

// Called after each file, by one thread at a time.
using Progress = std::function<void(u64 done, u64 total)>;

// Fails only where there is nothing to go on: a path that does not exist, or a config that cannot be read.
Result<report::Report> check_labels(const Request& request, bool draws_pictures, const Progress& progress);

}  // namespace cuwhy::data
