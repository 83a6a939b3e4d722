// `cuwhy triage`.
#include "inspect/triage/triage.h"

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>

#include "cli/commands.h"
#include "cli/report_files.h"
#include "cli/terminal.h"

namespace cuwhy::cli {
namespace {

// Opens the file at the first read, and closes it with the source, so that any number of logs can be named.
triage::Source source_of(const std::string& path) {
  return [path, file = std::shared_ptr<std::FILE>(),
          bytes = triage::Source()]() mutable -> Result<std::string_view> {
    if (!file) {
      std::FILE* const opened = std::fopen(path.c_str(), "re");
      if (opened == nullptr) return error("{}", std::strerror(errno));
      file.reset(opened, [](std::FILE* open) { std::fclose(open); });
      bytes = triage::file_source(fileno(opened));
    }
    return bytes();
  };
}

}  // namespace

int run_triage(const TriageRequest& request) {
  std::vector<triage::Log> logs;
  for (const std::string& path : request.files.empty() ? std::vector<std::string>{"-"} : request.files) {
    if (path != "-") {
      logs.push_back({path, source_of(path)});
      continue;
    }
    if (isatty(STDIN_FILENO) != 0) complain("paste the log, then press Ctrl-D");
    logs.push_back({"stdin", triage::file_source(STDIN_FILENO)});
  }
  return conclude_inspection(triage::triage(std::move(logs)), request.report_paths);
}

}  // namespace cuwhy::cli
