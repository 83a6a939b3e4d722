// The report of `cuwhy record`, and the bundles that go with it.
#pragma once

#include "cli/job.h"
#include "cli/record.h"
#include "inspect/recording/exception_log.h"
#include "inspect/recording/gpu_events.h"

namespace cuwhy::cli {

// What the driver said while the job ran.
struct DriverReports {
  std::vector<recorder::LoggedException> exceptions;
  recorder::GpuEvents events;
};

report::Report report_recording(const RecordRequest& request, const Job& job,
                                const std::string& session_folder, const DriverReports& driver);

}  // namespace cuwhy::cli
