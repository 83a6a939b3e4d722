#include "cli/orphans.h"

#include <fmt/core.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>

#include "core/support/files.h"

namespace cuwhy::cli {
namespace {

// Servers that libraries and tools start on demand. Linux cuts a name at 15 bytes.
constexpr std::array<std::string_view, 12> kHelpers = {
    "torch_shm_manag", "wandb-core",  "sccache",         "ssh-agent", "ssh", "gpg-agent", "dirmngr", "git",
    "dbus-daemon",     "dbus-launch", "nvidia-cuda-mps", "Xvfb"};

bool is_running_child(pid_t process) {
  siginfo_t state{};
  return process > 0 && waitid(P_PID, process, &state, WEXITED | WNOHANG | WNOWAIT) == 0 && state.si_pid == 0;
}

}  // namespace

std::optional<std::string> orphan_that_may_use_the_gpu() {
  for (const FolderEntry& entry : entries_of("/proc")) {
    if (!is_running_child(static_cast<pid_t>(std::strtol(entry.name.c_str(), nullptr, 10)))) continue;
    std::string name = contents_of(fmt::format("/proc/{}/comm", entry.name));
    if (name.ends_with('\n')) name.pop_back();
    if (std::ranges::count(kHelpers, name) == 0) return fmt::format("`{}` (process {})", name, entry.name);
  }
  return std::nullopt;
}

}  // namespace cuwhy::cli
