#include "cli/job.h"
#include "cli/orphans.h"
#include "core/support/files.h"
#include "preload/process/ending.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <system_error>

namespace cuwhy::cli {
namespace {

constexpr std::array kStopSignals = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
constexpr std::array kOtherHeldSignals = {SIGUSR1, SIGUSR2, SIGALRM, SIGTSTP,
                                          SIGCONT, SIGCHLD, SIGPIPE, session::kLostEntrySignal};
constexpr int kNotExecutable = 126;
constexpr int kNotFound = 127;
constexpr int kSignalBase = 128;

// Under nohup, a hang-up is not a request to stop.
bool asks_to_stop(int signal) {
  struct sigaction inherited {};
  sigaction(signal, nullptr, &inherited);
  return inherited.sa_handler != SIG_IGN && std::ranges::count(kStopSignals, signal) > 0;
}

// Returns only if the command could not be started.
void become(const std::vector<std::string>& command, const Variables& variables) {
  for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
  std::vector<char*> words(command.size() + 1);
  std::ranges::transform(command, words.begin(),
                         [](const std::string& word) { return const_cast<char*>(word.c_str()); });
  execvp(words[0], words.data());
}

// For the usual slips: what a shell would have accepted, and a script without its interpreter.
std::string hint_for(const std::string& program) {
  const size_t equals = program.find('=');
  if (equals != std::string::npos && equals < program.find_first_of("/ "))
    return "; set variables before `cuwhy`";
  const bool exists = access(program.c_str(), F_OK) == 0;
  if (!exists && program.find(' ') != std::string::npos)
    return "; give the command's words without quotes around them all, or use `sh -c`";
  if (exists && program.ends_with(".py")) return "; put `python` before it";
  if (exists && program.find('/') == std::string::npos) return "; for the file here, put `./` before it";
  return "";
}

bool is_stopped(pid_t child) {
  siginfo_t state{};
  return waitid(P_PID, child, &state, WSTOPPED | WNOHANG | WNOWAIT) == 0 && state.si_pid == child;
}

void suspend_self() {
  sigset_t stop;
  sigemptyset(&stop);
  sigaddset(&stop, SIGTSTP);
  raise(SIGTSTP);
  sigprocmask(SIG_UNBLOCK, &stop, nullptr);
  sigprocmask(SIG_BLOCK, &stop, nullptr);
}

}  // namespace

Job::Job(StatusLine& status) : status_(status) {
  sigemptyset(&held_);
  for (const int signal : kStopSignals) sigaddset(&held_, signal);
  for (const int signal : kOtherHeldSignals) sigaddset(&held_, signal);
  sigprocmask(SIG_BLOCK, &held_, &inherited_mask_);
  // A later job must not inherit what an earlier one has blocked.
  static const sigset_t original = inherited_mask_;
  inherited_mask_ = original;
  // If our parent ignored it, the program's exit status would be thrown away.
  std::signal(SIGCHLD, SIG_DFL);
  prctl(PR_SET_CHILD_SUBREAPER, 1);
}

void Job::start(const std::vector<std::string>& command, const SessionFolder& session,
                const Variables& variables, const std::function<void()>& prepare) {
  session_folder_ = session.path();
  program_.command = command;
  std::array<int, 2> failure_pipe{};
  if (pipe2(failure_pipe.data(), O_CLOEXEC) != 0 || (child_ = fork()) < 0) {
    throw std::system_error(errno, std::generic_category(), "cannot start a process");
  }
  // The error of `exec`, or 0 and the text of another.
  struct {
    int number = 0;
    std::array<char, 512> text{};
  } failure;
  if (child_ == 0) {
    try {
      if (prepare) prepare();
      // SIGKILL is the one signal that we cannot pass on.
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      sigprocmask(SIG_SETMASK, &inherited_mask_, nullptr);
      become(command, variables);
      failure.number = errno;
    } catch (const std::exception& refusal) {
      std::string_view(refusal.what()).copy(failure.text.data(), failure.text.size() - 1);
    }
    std::ignore = write(failure_pipe[1], &failure, sizeof failure);
    _exit(failure.number == ENOENT ? kNotFound : kNotExecutable);
  }
  any_running_ = true;
  close(failure_pipe[1]);
  const bool has_failed = read(failure_pipe[0], &failure, sizeof failure) > 0;
  close(failure_pipe[0]);
  if (has_failed && failure.number == 0) throw CannotPrepare(failure.text.data());
  if (has_failed) {
    program_.start_error =
        fmt::format("cannot run `{}`: {}{}", command[0], std::strerror(failure.number), hint_for(command[0]));
  }
}

void Job::wait(std::chrono::milliseconds time) {
  const timespec limit{time.count() / 1000, time.count() % 1000 * 1'000'000};
  siginfo_t signal{};
  if (sigtimedwait(&held_, &signal, &limit) > 0) pass_on(signal);
  reap();
  // The shell takes the terminal back once we stop. Until then the program may still read it, or restore it.
  if (told_to_suspend_ && (!command_running() || is_stopped(child_))) {
    told_to_suspend_ = false;
    status_.hide();
    suspend_self();
  }
}

std::vector<report::Journal> Job::read_journals() const {
  std::vector<report::Journal> journals = report::read_journals(session_folder_);
  sigset_t pending;
  sigpending(&pending);
  // Whatever cleans up by age takes the options first.
  const bool was_deleted = !exists(fmt::format("{}/{}", session_folder_, session::kOptionsFile)) ||
                           !is_folder(fmt::format("{}/{}", session_folder_, session::kJournalsFolder));
  if (was_deleted) {
    journals.emplace_back().entries.push_back({Unchecked{
        .name = "the run's journals",
        .reason = fmt::format("`{}` was deleted during the run, so findings may be lost", session_folder_),
        .help = "point TMPDIR at a folder that nothing cleans while the job runs"}});
  } else if (lost_entry_ || sigismember(&pending, session::kLostEntrySignal) == 1) {
    journals.emplace_back().entries.push_back({Unchecked{
        .name = "the run's journals",
        .reason = "a process could not write to them, so findings may be lost",
        .help = "its message above says why; it may need room in TMPDIR, or a higher `ulimit -n`"}});
  }
  return journals;
}

void Job::pass_on(const siginfo_t& signal) {
  const int number = signal.si_signo;
  lost_entry_ |= number == session::kLostEntrySignal;
  if (number == SIGCHLD || number == SIGPIPE || number == session::kLostEntrySignal) return;
  // The terminal sends its keys' signals to the whole job, and a second Ctrl-C would cut short the clean-up.
  const bool has_it_already = signal.si_code == SI_KERNEL && number != SIGHUP;
  if (command_running() && !has_it_already) kill(child_, number);
  if (asks_to_stop(number)) {
    told_to_stop_ = true;
    if (command_running()) program_.interrupted = true;
  }
  if (number == SIGTSTP || number == SIGCONT) told_to_suspend_ = number == SIGTSTP;
}

void Job::reap() {
  int status = 0;
  pid_t ended = 0;
  while ((ended = waitpid(-1, &status, WNOHANG)) > 0) {
    note_reaped(session_folder_.c_str(), ended, status);
    if (ended != child_) continue;
    child_ = 0;
    told_to_suspend_ = false;
    program_.signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    program_.exit_status = WIFSIGNALED(status) ? kSignalBase + program_.signal : WEXITSTATUS(status);
    if (program_.signal != 0 && asks_to_stop(program_.signal)) program_.interrupted = true;
  }
  any_running_ = ended == 0;
}

void Job::note_background_processes(report::Report& report, bool use_cuda) const {
  if (!any_running_ || (!use_cuda && program_.exit_status != 0)) return;
  report.unchecked.insert(report.unchecked.begin(),
                          Unchecked{.name = "background processes",
                                    .reason = "they were still running when the command had ended",
                                    .help = "make the command wait for them",
                                    .executed = !use_cuda});
  if (const auto orphan = use_cuda ? std::nullopt : orphan_that_may_use_the_gpu()) {
    report.bad_endings.push_back(fmt::format(
        "{} outlived the command and may yet use the GPU; make the command wait for it, or end it", *orphan));
  }
}

}  // namespace cuwhy::cli
