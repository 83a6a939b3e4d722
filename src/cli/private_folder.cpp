#include "cli/private_folder.h"

#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <thread>

#include "core/ring/ring.h"
#include "core/session/folder.h"
#include "core/support/files.h"

namespace cuwhy::cli {
namespace {

// An overlay leaves a folder that even its owner may not enter, and a program may too.
void make_removable(const std::filesystem::path& folder) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  fs::permissions(folder, fs::perms::owner_all, ignored);
  for (const auto& entry : fs::directory_iterator(folder, ignored)) {
    if (fs::is_directory(entry.symlink_status(ignored))) make_removable(entry.path());
  }
}

void remove_folder(const std::string& path) {
  // A process that is still running may add a file meanwhile.
  constexpr int kAttempts = 5;
  for (int attempt = 0; attempt < kAttempts && exists(path); ++attempt) {
    std::error_code ignored;
    if (attempt > 0) make_removable(path);
    std::filesystem::remove_all(path, ignored);
  }
}

bool was_started_for(pid_t process, const std::string& folder) {
  const std::string variables = '\0' + contents_of(fmt::format("/proc/{}/environ", process));
  const auto names_it = [&](const char* variable) {
    return variables.find(fmt::format("{0}{1}={2}{0}", '\0', variable, folder)) != std::string::npos;
  };
  return names_it(session::kFolderVariable) || names_it(recorder::kFolderVariable);
}

// Its environment is empty for that moment. One that has ended, or is another user's, shows no program
// either.
bool may_be_in_exec(pid_t process) {
  return contents_of(fmt::format("/proc/{}/environ", process)).empty() &&
         exists(fmt::format("/proc/{}/exe", process));
}

// Each process that has used CUDA keeps a file there mapped.
bool maps_a_file_in(pid_t process, const std::string& folder) {
  const std::string maps = contents_of(fmt::format("/proc/{}/maps", process));
  return maps.find(fmt::format(" {}/", folder)) != std::string::npos;
}

// A daemon that has left the terminal's session and has no use for CUDA, such as a compiler cache's server,
// may serve others too. It stays, as it does after any run. Returns whether to look again.
bool end_processes_of(const std::string& folder, pid_t terminal_session) {
  const std::string real_folder = real_path(folder);
  if (real_folder.empty()) return false;
  bool found = false;
  for (const FolderEntry& entry : entries_of("/proc")) {
    const auto process = static_cast<pid_t>(std::strtol(entry.name.c_str(), nullptr, 10));
    if (process <= 0) continue;
    const bool is_in_session = getsid(process) == terminal_session;
    const bool is_of_job =
        maps_a_file_in(process, real_folder) || (is_in_session && was_started_for(process, folder));
    found |= is_of_job ? kill(process, SIGKILL) == 0 : is_in_session && may_be_in_exec(process);
  }
  return found;
}

void wait_for_death_of(pid_t parent) {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, nullptr);
  prctl(PR_SET_PDEATHSIG, SIGHUP);
  while (getppid() == parent) sigwaitinfo(&all, nullptr);
}

[[noreturn]] void sweep_after(pid_t parent, const std::string& folder) noexcept {
  using namespace std::chrono_literals;
  constexpr int kMostRounds = 100;
  constexpr int kQuietRounds = 5;
  // Out of reach of a signal to cuwhy's group, or to all that have its name.
  const pid_t terminal_session = getsid(0);
  setsid();
  prctl(PR_SET_NAME, "folder-sweeper");
  wait_for_death_of(parent);
  // Again and again, because they may be starting others, and one may end its exec while it is looked at.
  for (int round = 0, quiet = 0; round < kMostRounds && quiet < kQuietRounds; ++round) {
    quiet = end_processes_of(folder, terminal_session) ? 0 : quiet + 1;
    std::this_thread::sleep_for(20ms);
  }
  remove_folder(folder);
  _exit(0);
}

// `waitpid(-1)` does not see a child that has no exit signal, so `Job` will not take it for the command's.
pid_t fork_unseen() { return static_cast<pid_t>(syscall(SYS_clone, 0L, 0L, 0L, 0L, 0L)); }

}  // namespace

PrivateFolder::PrivateFolder(const std::string& parent, const std::string& name)
    : path_(std::filesystem::path(parent) / (name + "-XXXXXX")) {
  if (mkdtemp(path_.data()) == nullptr)
    throw std::runtime_error(fmt::format("cannot make a folder in `{}`: {}", parent, std::strerror(errno)));
  const pid_t self = getpid();
  sweeper_ = fork_unseen();
  if (sweeper_ == 0) sweep_after(self, path_);
}

PrivateFolder::~PrivateFolder() {
  remove_folder(path_);
  if (sweeper_ < 0) return;
  kill(sweeper_, SIGKILL);
  waitpid(sweeper_, nullptr, __WALL);
}

}  // namespace cuwhy::cli
