// The commands, each in a file of its own. They return the exit status. Their reports have been claimed.
#pragma once

#include <string>
#include <vector>

#include "core/session/options.h"
#include "inspect/data/request.h"
#include "inspect/doctor/doctor.h"

namespace cuwhy::cli {

inline constexpr int kInspectionFoundError = 1;
inline constexpr int kBadUsage = 2;
inline constexpr int kFoundError = 66;
// Also for bad usage of `run`, where 2 would pass for the program's own status.
inline constexpr int kCouldNotRun = 125;

struct RunRequest {
  std::vector<std::string> command;
  session::Options options;
  std::vector<std::string> report_paths;
  std::vector<std::string> suppression_paths;
  std::string shared_folder;
  std::string bundle_folder;
  std::string batch;
  bool require_clean = false;
  // What the user did not name, the bundle of `batch` gives.
  bool names_gpu_memory = false;
  bool names_gpu_arch = false;
  bool has_network = false;  // In a scan.
};

// Also `cuwhy scan`, if the options say so.
int run(RunRequest request);

struct ReplayRequest {
  std::string bundle;
  std::string python = "python3";
  std::vector<std::string> report_paths;
};

int replay(const ReplayRequest& request);

int check_data(const data::Request& request, const std::vector<std::string>& report_paths);

int doctor(const doctor::Request& request, const std::vector<std::string>& report_paths);

// Prints the script that makes `shell` complete cuwhy's words.
int completion(const std::string& shell);

struct TriageRequest {
  std::vector<std::string> files;  // Standard input if there are none, and for "-".
  std::vector<std::string> report_paths;
};

int run_triage(const TriageRequest& request);

// Holds the files of `--suppress`, one a line, for `show_new`.
inline constexpr const char* kSuppressionsVariable = "CUWHY_SUPPRESSIONS";

// Within a session: prints the findings of one of its processes that this has not printed before.
int show_new(const std::string& pid);

// Copies code from standard input to standard output, with its secrets masked. A notebook's cells are in no
// file.
int mask_source();

// Lists the pages if `typed` is empty.
int explain(const std::string& typed);

}  // namespace cuwhy::cli
