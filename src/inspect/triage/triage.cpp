#include "inspect/triage/triage.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/support/text.h"
#include "inspect/triage/causes.h"
#include "inspect/triage/decoders.h"
#include "inspect/triage/next_command.h"
#include "inspect/triage/notes.h"
#include "report/secrets.h"
#include "report/unicode.h"
#include "report/user_line.h"
#include "report/words.h"

namespace cuwhy::triage {
namespace {

std::string quote_of(const Sighting& sighting, const Excerpt& text) {
  constexpr size_t kLead = 200;
  constexpr size_t kRest = 240;
  static const Pattern broken_start(R"(^[\x80-\xbf\s]+)");
  static const Pattern broken_end(R"((?:[\xc0-\xff]|[\xe0-\xff][\x80-\xbf]|[\xf0-\xff][\x80-\xbf]{2}|\s+)$)");
  static const Pattern exception(R"(.*\s((?:\w+\.)*\w*Error: .*))");
  // Masked before it is cut, which could part a secret from its name.
  constexpr size_t kMasked = 4096;
  std::string line(last_line(report::masked(last_line(text.before, kMasked)), kLead));
  // In a flattened log the line is the whole traceback.
  if (line.size() == kLead) exception.starts(std::string(line), &line);
  const std::string rest(first_line(report::masked(first_line(text.after, kMasked)), kRest));
  line += rest;
  broken_start.replace_in(line, "");
  broken_end.replace_in(line, "");
  return report::printable(
      fmt::format("{}:{}: {}{}", sighting.file, sighting.line, line, rest.size() == kRest ? " ..." : ""));
}

void locate(Finding& finding, const Stack& stack) {
  finding.stack = stack;
  // The rules for the user's own line know Linux's paths.
  static const Pattern windows_library(R"(/[Ll]ib/(\w+\.py|multiprocessing/|concurrent/))");
  Stack portable = stack;
  for (Frame& frame : portable) {
    std::string& file = frame.location.file;
    if (file.find('\\') == std::string::npos) continue;
    std::ranges::replace(file, '\\', '/');
    windows_library.replace_in(file, "/lib/python3.0/\\1");
  }
  const std::optional<Location> blamed = report::blamed_line(portable);
  if (!blamed) return;
  finding.location =
      stack.at(std::ranges::find(portable, *blamed, &Frame::location) - portable.begin()).location;
}

// A rank that dies of an ordinary exception leaves the others with a timeout or a broken connection.
std::optional<Finding> exception_behind(const Crash& crash, const Observations& seen) {
  if (crash.first->message->role != Role::Peer) return std::nullopt;
  const Sighting* start = first_other_exception(seen);
  if (start == nullptr || (start->file == crash.first->file && start->position > crash.first->position)) {
    return std::nullopt;
  }
  const std::string text = repaired(start->text).after;
  const std::string exception = exception_of(text);
  Finding finding{.code = Code::LoggedError,
                  .message = "a process failed first, with " + report::printable(exception),
                  .rank = start->rank};
  if (const auto traceback = traceback_ending(text.substr(0, text.find(exception))))
    locate(finding, traceback->stack);
  Crash effects{.first = start, .rank = start->rank, .effects = crash.effects};
  effects.effects.insert(effects.effects.begin(), crash.first);
  finding.notes = {effects_note(effects, seen)};
  finding.help = {"this is no CUDA error; mend the exception, and the rest goes with it"};
  return finding;
}

// Returns the bugs that it named.
std::vector<const knowledge::KnownBug*> add_crash(report::Report& report, const Crash& crash,
                                                  const Observations& seen) {
  const bool is_first = report.findings.empty();
  if (const std::optional<Finding> exception = exception_behind(crash, seen)) {
    report.findings.push_back(*exception);
    return {};
  }
  const Message& message = *crash.first->message;
  Finding finding = decode(message, crash.text);
  if (crash.first->survived && message.role != Role::Peer && !message.row.flag("fatal")) {
    finding.severity = Severity::Warning;
  }
  for (const Sighting* effect : crash.effects) {
    if (finding.error.empty() && message.role == Role::Report && effect->message->timing == Timing::Late) {
      finding.error = effect->message->error;
    }
  }
  finding.quote = {quote_of(*crash.first, crash.text)};
  finding.rank = crash.rank;
  if (crash.traceback) locate(finding, crash.traceback->stack);
  if (!finding.location && !finding.device_stack.empty() && message.row.text("decode") != "assert") {
    finding.location = finding.device_stack.front();
  }
  const Trust trust = trust_in(crash, seen);
  finding.notes.insert(finding.notes.begin(), trust.reason);
  const Settings settings = settings_of(crash, seen);
  const Ranking ranking = rank_causes(finding, crash, seen, settings);
  // A signal is no CUDA error, unless a known bug explains it.
  if (message.role == Role::Mention && message.error.empty() && finding.causes.empty()) return {};
  add_context_notes(finding, crash, seen);
  std::erase(finding.notes, "");
  report.findings.push_back(finding);
  if (is_first) {
    report.inspection->traceback = trust.name;
    const NextStep step = next_step(ranking.next, finding, crash, seen, settings);
    report.inspection->next_command = step.command;
    report.findings.back().help.push_back(step.why);
    if (const std::string text = report::filling_in_text(report.inspection->next_command); !text.empty())
      report.findings.back().help.push_back("in the next command, " + text);
  }
  return ranking.bugs;
}

void add_unknown_failure(report::Report& report, const Observations& seen) {
  Finding finding{.code = Code::LoggedError, .severity = Severity::Note};
  if (const Sighting* other = first_other_exception(seen)) {
    finding.message = "the log has an exception, but not one of CUDA's: " +
                      report::printable(exception_of(repaired(other->text).after));
  } else if (const Sighting* failure = first_unknown_failure(seen)) {
    finding.message = "the log shows a failure that cuwhy does not know";
    finding.quote = {quote_of(*failure, repaired(failure->text))};
  } else {
    return;
  }
  report.findings.push_back(std::move(finding));
  report.inspection->saw_unknown_failure = true;
}

void add_findings(report::Report& report, const Observations& seen) {
  std::vector<const knowledge::KnownBug*> named;
  const SortedXids xids = sort_xids(seen, seen.xids.empty() ? nullptr : failure_of_program(seen));
  for (const Crash& crash : find_crashes(seen, xids)) {
    for (const knowledge::KnownBug* bug : add_crash(report, crash, seen)) named.push_back(bug);
  }
  if (report.count(Severity::Error) == 0) add_unknown_failure(report, seen);
  if (report.findings.empty() && !xids.notes.empty()) {
    report.findings.push_back(
        {.code = Code::GpuFault, .severity = Severity::Note, .message = "the log has Xids of other events"});
  }
  for (const std::string& note : xids.notes) report.findings.front().notes.push_back(note);
  for (const knowledge::KnownBug* bug : knowledge::bad_releases(seen.versions)) {
    if (std::ranges::count(named, bug) > 0) continue;
    report.findings.push_back({.code = Code::Environment,
                               .severity = Severity::Warning,
                               .message = bug->summary,
                               .notes = {"see " + bug->source},
                               .help = {bug->advice}});
  }
  std::ranges::stable_sort(report.findings, {}, &Finding::severity);
}

}  // namespace

report::Report triage(std::vector<Log> logs) {
  report::Report report{.inspection = report::Inspection{.command = "triage"}, .quotes_source = false};
  Scanner scanner;
  for (Log& log : logs) {
    scanner.start_file(log.name);
    const Result<> read = read_text(std::move(log.bytes), [&](std::string_view text) { scanner.feed(text); });
    scanner.end_file();
    if (!read) report.unchecked.push_back({.name = log.name, .reason = read.error().message});
  }
  const Observations seen = scanner.finish();
  report::learn_secrets({"sh", "-c", seen.command});
  add_findings(report, seen);
  report.inspection->versions.assign(seen.versions.begin(), seen.versions.end());
  report.inspection->summary = "in " + counted(seen.lines, "line");
  if (report.inspection->saw_unknown_failure) {
    report.inspection->summary += "; something failed that is no CUDA error known to cuwhy";
  } else if (report.count(Severity::Error) == 0 && report.unchecked.empty()) {
    report.inspection->summary += seen.errors.empty() && seen.xids.empty()
                                      ? "; the log shows no CUDA error"
                                      : "; no CUDA error is logged as fatal";
  }
  return report;
}

}  // namespace cuwhy::triage
