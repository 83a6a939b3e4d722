#include "inspect/doctor/install/child.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstring>
#include <stdexcept>

namespace cuwhy::doctor {
namespace {

constexpr size_t kLargestOutput = size_t{64} << 20;

int execute(const std::vector<std::string>& command) {
  std::vector<char*> words;
  for (const std::string& word : command) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  execvp(words.front(), words.data());
  dprintf(STDERR_FILENO, "%s\n", std::strerror(errno));
  return 127;
}

std::string last_line(std::string text) {
  text.resize(text.find_last_not_of('\n') + 1);
  return text.substr(text.rfind('\n') + 1, 300);
}

}  // namespace

Child::Child(const std::vector<std::string>& command) : Child([&] { return execute(command); }) {}

Child::Child(const std::function<int()>& body) {
  int ends[2];
  // Where our parent ignores it, children would vanish without a status.
  std::signal(SIGCHLD, SIG_DFL);
  if (pipe2(ends, O_CLOEXEC) != 0 || (pid_ = fork()) < 0)
    throw std::runtime_error(fmt::format("cannot start a process: {}", std::strerror(errno)));
  if (pid_ == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(ends[1], STDOUT_FILENO);
    dup2(ends[1], STDERR_FILENO);
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    _exit(body());
  }
  close(ends[1]);
  output_ = ends[0];
}

Child::~Child() {
  close(output_);
  // It is not waited for: a process that is stuck in the GPU's kernel module cannot be killed.
  if (pid_ > 0) kill(pid_, SIGKILL);
}

Result<std::string> Child::finish(std::chrono::seconds patience) {
  constexpr int kTickMilliseconds = 10;
  const auto deadline = std::chrono::steady_clock::now() + patience;
  std::string text;
  int status = 0;
  // Its own children may keep the pipe open, so its end is told by its status.
  for (bool has_more = true; has_more || pid_ > 0;) {
    if (std::chrono::steady_clock::now() > deadline)
      return error("it gave no answer in {} s", patience.count());
    if (text.size() > kLargestOutput) return error("it prints without end");
    if (pid_ > 0 && waitpid(pid_, &status, WNOHANG) == pid_) pid_ = -1;
    pollfd ready{.fd = output_, .events = POLLIN};
    char piece[1 << 16];
    const bool readable = poll(&ready, 1, pid_ > 0 ? kTickMilliseconds : 0) > 0;
    const ssize_t size = readable ? read(output_, piece, sizeof piece) : 0;
    has_more = size > 0;
    if (has_more) text.append(piece, size);
    if (readable && !has_more && pid_ > 0) poll(nullptr, 0, 1);
  }
  if (WIFSIGNALED(status)) return error("it was killed by signal {}", WTERMSIG(status));
  if (WEXITSTATUS(status) == 0) return text;
  return text.empty() ? error("it ended with status {}", WEXITSTATUS(status)) : Error{last_line(text)};
}

}  // namespace cuwhy::doctor
