#include "report/endings.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/support/text.h"
#include "report/words.h"

namespace cuwhy::report {
namespace {

using Victim = Exception::Victim;

u64 count_of(const Journal& process, Victim victim) {
  return std::ranges::count(process.exceptions, victim, &Exception::victim);
}

// Launchers and compile workers count the GPUs, and how they end says nothing about the job.
bool is_judged(const Journal& process) {
  using enum session::Counter;
  return process.counters.work() + process.counters[Allocations] + process.counters[Copies] > 0 ||
         std::ranges::any_of(process.entries, &Entry::survivable) || count_of(process, Victim::Process) > 0 ||
         process.ending.crashed();
}

// Empty if it ended well.
std::string ending_text(const Journal& process) {
  const Ending& ending = process.ending;
  if (ending.told_to_stop != 0 && !ending.crashed())
    return process.is_daemon ? "" : "was stopped early by " + signal_text(ending.told_to_stop);
  if (ending.signal != 0) return "was killed by " + signal_text(ending.signal);
  if (!ending.exit_status)
    return process.is_daemon ? "" : "did not reach its exit: it was killed, or still runs";
  if (*ending.exit_status != 0) return fmt::format("exited with status {}", *ending.exit_status);
  return count_of(process, Victim::Process) > 0 ? "died of an exception" : "";
}

std::string title_of(const Journal& process) {
  const std::string who =
      process.rank ? fmt::format("rank {}", *process.rank) : fmt::format("process {}", process.pid);
  return process.command.empty() ? who : fmt::format("{} (`{}`)", who, command_text(process.command));
}

}  // namespace

std::vector<std::string> bad_endings(const std::vector<Journal>& journals, const Program& program) {
  std::vector<std::string> sentences;
  const bool looks_well = program.exit_status == 0 && !program.interrupted;
  u64 failed_tests = 0;
  for (const Journal& process : journals) {
    const bool is_news = looks_well || (process.ending.crashed() && process.ending.signal != program.signal);
    if (!is_news) continue;
    if (const std::string ending = is_judged(process) ? ending_text(process) : ""; !ending.empty()) {
      sentences.push_back(fmt::format("{} {}", title_of(process), ending));
    } else if (count_of(process, Victim::Thread) > 0) {
      sentences.push_back(
          fmt::format("in {}, a thread that used the GPU died of an exception", title_of(process)));
    } else {
      failed_tests += count_of(process, Victim::Test);
    }
  }
  if (failed_tests > 0) sentences.push_back(counted(failed_tests, "test") + " failed");
  return sentences;
}

}  // namespace cuwhy::report
