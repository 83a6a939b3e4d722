// `cuwhy doctor`.
#include "inspect/doctor/doctor.h"

#include "cli/commands.h"
#include "cli/report_files.h"
#include "cli/terminal.h"

namespace cuwhy::cli {

int doctor(const doctor::Request& request, const std::vector<std::string>& report_paths) {
  const Result<report::Report> report = doctor::examine(request);
  if (report) return conclude_inspection(*report, report_paths);
  complain(report.error().message);
  return kBadUsage;
}

}  // namespace cuwhy::cli
