// What the processes of `cuwhy scan` tell of their batches and their memory.
#pragma once

#include "report/journals.h"
#include "report/report.h"

namespace cuwhy::report {

// "[#####.....] 8,000 of 20,000 samples, 0:12 left". Empty while no data set is being read.
std::string scan_progress(const std::string& session_folder);

// Also gives the journal of a process that needed more memory than the GPU has its finding.
ScanSummary conclude_scan(const std::string& session_folder, const session::Options& options,
                          std::vector<Journal>& journals);

// "12.55 GiB of weights, ..."
std::string division_text(const PeakMemory& peak);

}  // namespace cuwhy::report
