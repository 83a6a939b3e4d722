#include "report/first_failure.h"

#include <algorithm>
#include <set>

#include "report/user_line.h"

namespace cuwhy::report {
namespace {

struct Candidate {
  const Journal* process;
  i64 time;
  Failure failure;
};

// The exception that ended the process or one of its threads, as opposed to one of its tests.
const Exception* last_words(const Journal& process) {
  for (const auto victim : {Exception::Victim::Process, Exception::Victim::Thread}) {
    const auto found = std::ranges::find(process.exceptions, victim, &Exception::victim);
    if (found != process.exceptions.end()) return &*found;
  }
  return nullptr;
}

bool lost_connection(const Journal& process) {
  const Exception* exception = last_words(process);
  return exception != nullptr && exception->kind == Exception::Kind::Connection;
}

std::optional<Candidate> own_failure(const Journal& process) {
  for (const Entry& entry : process.entries) {
    const auto* finding = std::get_if<Finding>(&entry.content);
    if (finding != nullptr && finding->severity == Severity::Error) {
      return Candidate{
          &process, entry.time, {finding->message, finding->location, finding->rank, {}, {}, true}};
    }
  }
  const Exception* exception = last_words(process);
  if (exception == nullptr) return std::nullopt;
  return Candidate{
      &process, exception->time, {exception->message, blamed_line(exception->stack), process.rank}};
}

// A rank that is killed or calls `exit` journals nothing, and shows only in the others' broken connections.
std::optional<Candidate> silent_rank(const std::vector<Journal>& journals) {
  if (std::ranges::none_of(journals, lost_connection)) return std::nullopt;
  std::vector<const Journal*> silent;
  for (const Journal& process : journals) {
    if (process.rank && last_words(process) == nullptr) silent.push_back(&process);
  }
  if (silent.size() != 1) return std::nullopt;
  return Candidate{
      silent[0], 0, {"it ended without an exception while the others waited for it", {}, silent[0]->rank}};
}

}  // namespace

std::optional<Failure> first_failure(const std::vector<Journal>& journals) {
  std::vector<Candidate> candidates;
  std::set<std::string> hosts;
  for (const Journal& process : journals) {
    hosts.insert(process.host);
    if (auto candidate = own_failure(process)) candidates.push_back(*std::move(candidate));
  }
  // A broken connection is a consequence, whatever the hosts' clocks say.
  const auto follows = [](const Candidate& candidate) {
    return !candidate.failure.has_finding && lost_connection(*candidate.process);
  };
  const bool explained = std::ranges::any_of(
      candidates, [&](const Candidate& candidate) { return candidate.failure.rank && !follows(candidate); });
  if (auto silent = explained ? std::nullopt : silent_rank(journals))
    candidates.push_back(*std::move(silent));
  if (candidates.empty()) return std::nullopt;

  const Candidate& first = *std::ranges::min_element(candidates, {}, [&](const Candidate& candidate) {
    return std::pair(follows(candidate), candidate.time);
  });
  Failure failure = first.failure;
  if (hosts.size() > 1) failure.host = first.process->host;
  std::set<int> disconnected;
  for (const Journal& process : journals) {
    if (process.rank && process.rank != failure.rank && lost_connection(process))
      disconnected.insert(*process.rank);
  }
  failure.disconnected_ranks.assign(disconnected.begin(), disconnected.end());
  return failure;
}

}  // namespace cuwhy::report
