#include "inspect/triage/first_error.h"

#include <algorithm>

namespace cuwhy::triage {
namespace {

using Sightings = std::vector<const Sighting*>;

constexpr size_t kMostCrashes = 3;

// "CUDA error: ..." stands in only for a text that the tables lack.
bool is_redundant(const Sighting& sighting, const Observations& seen) {
  constexpr u64 kReach = 200;
  if (sighting.message->row.flag("alone")) {
    return std::ranges::any_of(seen.errors, [&](const Sighting& other) {
      return other.message != sighting.message && !other.survived && other.message->role < Role::Mention;
    });
  }
  if (!sighting.message->row.flag("fallback")) return false;
  return std::ranges::any_of(seen.errors, [&](const Sighting& other) {
    const bool is_better =
        other.message->row.flag("fallback")
            ? other.message < sighting.message
            : other.message->role <= sighting.message->role ||
                  (other.message->role == Role::Peer && other.message->error.starts_with("cuda"));
    return is_better && other.position + kReach - sighting.position < 2 * kReach;
  });
}

// A launch's error is as good as a report, if it came first.
int standing_of(const Sighting* sighting) {
  const Role role = sighting->message->role;
  if (sighting->survived && role != Role::Peer) return 2 * static_cast<int>(Role::Mention) - 1;
  return 2 * static_cast<int>(std::max(role, Role::Error));
}

const Sighting* first_real_error(const Sightings& errors) {
  const Sighting* first = std::ranges::min(errors, {}, standing_of);
  if (first->message->timing < Timing::Library || first->message->role == Role::Report) return first;
  // What a kernel prints is buffered, so it may stand after the errors that it caused.
  const auto report =
      std::ranges::find_if(errors, [](const Sighting* each) { return each->message->role == Role::Report; });
  return report != errors.end() ? *report : first;
}

bool accounts_for(const Message& first, const Message& later) {
  if (&first == &later || later.role >= Role::Peer || later.timing == Timing::Library) return true;
  if (first.row.text("decode") == "sanitizer" && later.row.text("decode") == "sanitizer") return false;
  // A fault ends the context, and a launch that failed leaves its output unwritten.
  if (first.timing != Timing::Exact) return later.timing != Timing::Exact || first.timing == Timing::Late;
  const auto& causes = first.row.texts("causes");
  return !causes.empty() && std::ranges::count(later.row.texts("causes"), causes.front()) > 0;
}

bool restates(const Sighting& later, const Sighting& first) {
  constexpr u64 kSameSentence = 200;
  const Message& message = *later.message;
  if (&message == first.message || (!message.error.empty() && message.error == first.message->error))
    return true;
  return message.role == Role::Error && message.error.empty() &&
         later.position - first.position < kSameSentence;
}

// The first report of an error often has no traceback: a kernel's assert, or a line of the C++ library.
void find_traceback(Crash& crash, const Sightings& related) {
  constexpr size_t kTried = 12;
  Sightings candidates = related;
  std::erase_if(candidates, [&](const Sighting* each) {
    const bool other_rank = crash.rank && each->rank && crash.rank != each->rank;
    const bool bystander = each->message->role > std::max(crash.first->message->role, Role::Error);
    return other_rank || bystander || each->survived != crash.first->survived ||
           (each->message->role == Role::Report);
  });
  candidates.resize(std::min(candidates.size(), kTried));
  for (const Sighting* candidate : candidates) {
    crash.traceback = traceback_ending(repaired(candidate->text).before);
    if (!crash.traceback) continue;
    crash.raised = candidate->message;
    if (!crash.rank) crash.rank = candidate->rank ? candidate->rank : crash.traceback->spawned_rank;
    return;
  }
}

// Takes the first real error out of `errors`, with all that belongs to it.
Crash take_crash(Sightings& errors) {
  const Sighting* first = first_real_error(errors);
  Crash crash{.first = first, .text = repaired(first->text), .rank = first->rank};
  Sightings related;
  Sightings rest;
  for (const Sighting* each : errors) {
    const Message& message = *each->message;
    const bool belongs =
        message.role == Role::Driver || each->survived || accounts_for(*first->message, message);
    (belongs ? related : rest).push_back(each);
    if (!belongs || restates(*each, *first) || message.role == Role::Mention) continue;
    const bool is_warning = each->survived && message.role != Role::Peer;
    Sightings& list =
        message.role == Role::Driver ? crash.driver_reports : (is_warning ? crash.warnings : crash.effects);
    if (std::ranges::count(list, &message, &Sighting::message) == 0) list.push_back(each);
  }
  find_traceback(crash, related);
  errors = rest;
  return crash;
}

Sightings errors_of_program(const Observations& seen) {
  Sightings errors;
  for (const Sighting& sighting : seen.errors) {
    if (!is_redundant(sighting, seen)) errors.push_back(&sighting);
  }
  return errors;
}

}  // namespace

std::vector<Crash> find_crashes(const Observations& seen, const SortedXids& xids) {
  Sightings errors = errors_of_program(seen);
  errors.insert(errors.end(), xids.relevant.begin(), xids.relevant.end());
  std::ranges::stable_sort(errors, {}, &Sighting::position);
  std::vector<Crash> crashes;
  while (!errors.empty() && crashes.size() < kMostCrashes) {
    Crash& crash = crashes.emplace_back(take_crash(errors));
    crash.is_certain = crash.first->message->role != Role::Driver || xids.stand_alone;
  }
  return crashes;
}

const Sighting* failure_of_program(const Observations& seen) {
  const Sightings errors = errors_of_program(seen);
  const Sighting* first = errors.empty() ? nullptr : first_real_error(errors);
  return first != nullptr && (!first->survived || first->message->role == Role::Peer)
             ? first
             : first_other_exception(seen);
}

const Sighting* first_other_exception(const Observations& seen) {
  // What a launcher raises when a worker has failed.
  static const Pattern launcher(tables().messages_file.text("launcher_exceptions"));
  for (const Sighting& traceback : seen.tracebacks) {
    const std::string exception = exception_of(repaired(traceback.text).after);
    if (exception.empty() || launcher.is_in(exception)) continue;
    const std::string name = exception.substr(0, exception.find(": ") + 1);
    const u64 position = traceback.position + traceback.text.after.find(name);
    const bool is_known = std::ranges::any_of(seen.errors, [&](const Sighting& error) {
      constexpr u64 kReach = 400;
      const bool same_rank = !traceback.rank || !error.rank || traceback.rank == error.rank;
      return same_rank && error.position - position < kReach && error.file == traceback.file;
    });
    if (!is_known) return &traceback;
  }
  return nullptr;
}

const Sighting* first_unknown_failure(const Observations& seen) {
  for (const Sighting& failure : seen.failures) {
    const bool was_survived = std::ranges::any_of(seen.errors, [&](const Sighting& error) {
      return error.survived && error.line == failure.line && error.file == failure.file;
    });
    if (!was_survived) return &failure;
  }
  return nullptr;
}

}  // namespace cuwhy::triage
