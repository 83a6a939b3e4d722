#include "core/session/folder.h"
#include "core/finding/json.h"
#include "core/support/environment.h"
#include "core/support/files.h"
#include "core/support/strings.h"

#include <fmt/core.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <fcntl.h>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <nlohmann/json.hpp>

namespace cuwhy::session {

const std::string& folder() {
  // Never destroyed: CUDA calls come from other libraries' destructors too.
  static const auto* const path = new std::string(environment_variable(kFolderVariable));
  return *path;
}

std::string process_name() {
  utsname system{};
  uname(&system);
  return fmt::format("{}-{}", static_cast<const char*>(system.nodename), getpid());
}

// Opened each time, since programs close descriptors that they do not know.
void append_line(const std::string& session_folder, const std::string& line) {
  const std::string path =
      fmt::format("{}/{}/{}{}", session_folder, kJournalsFolder, process_name(), kEntriesSuffix);
  const std::string text = line + '\n';
  const int file = open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
  if (file < 0 || write(file, text.data(), text.size()) != std::ssize(text)) {
    // The entry may hold secrets, which only the report masks.
    std::fprintf(stderr, "cuwhy: process %d cannot write its journal: %s\n", getpid(), std::strerror(errno));
    tell_of_lost_entry();
  }
  if (file >= 0) close(file);
}

void tell_of_lost_entry() {
  const std::string parent = environment_variable(kParentVariable);
  const std::string own = process_name();
  const size_t host = own.rfind('-') + 1;
  if (parent.rfind('-') + 1 != host || parent.compare(0, host, own, 0, host) != 0) return;
  const auto process = static_cast<pid_t>(std::strtol(parent.c_str() + host, nullptr, 10));
  if (process > 0) kill(process, kLostEntrySignal);
}

void announce_process(const std::string& session_folder) {
  std::string words = contents_of("/proc/self/cmdline");
  words.erase(words.find_last_not_of('\0') + 1);
  append_line(session_folder, json_text({{"command", split(words, std::string(1, '\0'))}}));
}

}  // namespace cuwhy::session
