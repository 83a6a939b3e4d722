#include "cli/meeting.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <fstream>

namespace cuwhy::cli {
namespace {

namespace fs = std::filesystem;

constexpr const char* kRunningSuffix = ".running";
// Longer than NFS caches a file's time.
constexpr std::chrono::seconds kSilenceOfTheDead{90};

std::vector<fs::path> entries_of(const fs::path& folder) {
  std::error_code missing;
  return {fs::directory_iterator(folder, missing), {}};
}

bool is_alive(const fs::path& path) {
  std::error_code gone;
  const auto touched = fs::last_write_time(path, gone);
  return path.extension() == kRunningSuffix && !gone &&
         fs::file_time_type::clock::now() - touched < kSilenceOfTheDead;
}

// A job with no member yet is one that another host is beginning at this moment.
bool is_over(const fs::path& job) {
  const std::vector<fs::path> entries = entries_of(job);
  return !entries.empty() && std::ranges::none_of(entries, is_alive);
}

}  // namespace

Meeting::Meeting(const std::string& folder) {
  const auto job = [&](int number) { return fs::absolute(folder) / fmt::format("job-{}", number); };
  std::error_code failure;
  int number = 1;
  while (fs::exists(job(number + 1), failure) || is_over(job(number))) ++number;
  job_folder_ = job(number);
  own_stem_ = job(number) / session::process_name();
  fs::create_directories(job_folder_, failure);
  if (failure || !std::ofstream(own_stem_ + kRunningSuffix)) {
    const std::error_code reason = failure ? failure : std::error_code(errno, std::generic_category());
    throw std::runtime_error(
        fmt::format("--shared-folder: cannot write in `{}`: {}", folder, reason.message()));
  }
}

void Meeting::keep_alive() const {
  std::error_code ignored;
  fs::last_write_time(own_stem_ + kRunningSuffix, fs::file_time_type::clock::now(), ignored);
}

void Meeting::hand_in(const std::string& session_folder) const {
  std::error_code failure;
  fs::create_directory(own_stem_, failure);
  fs::copy(fs::path(session_folder) / session::kJournalsFolder,
           fs::path(own_stem_) / session::kJournalsFolder, failure);
  // If the copy failed the mark stays, and the others report this host as missing.
  if (!failure) fs::remove(own_stem_ + kRunningSuffix, failure);
}

bool Meeting::others_running() const {
  return std::ranges::any_of(entries_of(job_folder_), [&](const fs::path& path) {
    return path != own_stem_ + kRunningSuffix && is_alive(path);
  });
}

std::vector<report::Journal> Meeting::others_journals() const {
  std::vector<report::Journal> journals;
  for (const fs::path& path : entries_of(job_folder_)) {
    if (path == own_stem_ || path == own_stem_ + kRunningSuffix) continue;
    if (path.extension() != kRunningSuffix) {
      std::ranges::move(report::read_journals(path), std::back_inserter(journals));
      continue;
    }
    const std::string name = path.stem();
    const std::string host = name.substr(0, name.rfind('-'));
    journals.push_back({.host = host,
                        .entries = {{Unchecked{.name = "host " + host,
                                               .reason = "it has not handed in its journals",
                                               .help = "read the report of the host that ends last"}}}});
  }
  return journals;
}

}  // namespace cuwhy::cli
