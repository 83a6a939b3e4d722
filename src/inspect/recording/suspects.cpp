#include "inspect/recording/suspects.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <set>
#include <span>

#include "core/support/clock.h"
#include "core/support/text.h"
#include "inspect/recording/guarded.h"
#include "inspect/recording/stops.h"

namespace cuwhy::recorder {
namespace {

constexpr size_t kMostListed = 5;

// `logged` is the kernel that the driver names, if it does.
void blame_launch(Verdict& verdict, const Snapshot& snapshot, std::span<const Stop> stops,
                  std::vector<Running> running, std::string_view deed, const std::string& logged = "") {
  Finding& finding = verdict.finding;
  if (running.empty()) {
    finding.message = fmt::format("launch {}, which {} later ones have pushed out of the ring, {}",
                                  stops.front().running, kLaunches, deed);
    return;
  }
  const auto is_logged = [&](const Running& each) { return each.place.name == logged; };
  const auto is_kernel = [](const Running& each) { return each.place.kind == Kind::Kernel; };
  if (!logged.empty() && std::ranges::any_of(running, is_logged)) {
    std::erase_if(running, std::not_fn(is_logged));
  } else if (!logged.empty() && !std::ranges::all_of(running, is_kernel)) {
    std::erase_if(running, is_kernel);
  }
  const Running& first = running.front();
  place_at(finding, first.place);
  verdict.step = (first.replay != nullptr ? *first.replay : first.launch).step;
  verdict.is_in_graph = first.in_graph != 0;
  verdict.hides_kernel = !is_kernel(first) || running.size() > 1;
  finding.notes.push_back(launch_text(snapshot, first.launch, first.place.kind));
  if (first.replay != nullptr) {
    finding.related.push_back({.role = "replay",
                               .stack = snapshot.place(first.replay->site).stack,
                               .message = fmt::format("as launch {} of {}, the graph was replayed",
                                                      first.replay->sequence, snapshot.ring().launches)});
  }
  const auto is_unmarked = [](const Running& each) {
    return each.in_graph == 0 && each.launch.lane == kNoLane;
  };
  for (size_t other = 1; other < std::min(running.size(), kMostListed + 1); ++other) {
    const Text site = running[other].launch.site;
    if (is_unmarked(running[other])) {
      relate(finding, snapshot, site, "in-flight", "another stream may have been running {}");
    } else {
      relate(finding, snapshot, site, "in-flight", "another stream was running {}");
    }
  }
  if (const auto unmarked = std::ranges::count_if(running, is_unmarked); unmarked != 0) {
    finding.notes.push_back(
        fmt::format("over {} streams were busy, so {} of the launches had no markers", kLanes, unmarked));
  }
  std::string title = title_of(first.place);
  if (!logged.empty() && !is_kernel(first)) {
    finding.kernel = demangle(logged);
    title = fmt::format("kernel `{}`, in {},", short_function_name(finding.kernel), title);
  }
  const bool is_alone = running.size() == 1 || finding.severity != Severity::Error;
  finding.message = fmt::format("{}{} {}", title, is_alone ? "" : ", or work that ran beside it,", deed);
  if (is_alone) explain_by_guard_pages(finding, snapshot, first.launch.sequence, first.in_graph, title);
  if (!stops.empty() && stops.front().running != 0 && stops.front().elsewhere) {
    finding.notes.push_back(fmt::format("the error came from GPU {}, which was running no recorded launch",
                                        snapshot.ring().fault.device));
  }
}

void blame_gap(Verdict& verdict, const Snapshot& snapshot, const Stop& stop, std::string_view deed,
               const std::string& logged) {
  Finding& finding = verdict.finding;
  verdict.hides_kernel = true;
  verdict.step = stop.next != nullptr ? stop.next->step : snapshot.ring().step;
  std::string during;
  if (stop.previous != nullptr && stop.next != nullptr && stop.previous->step == stop.next->step) {
    const Place before = snapshot.place(stop.previous->site);
    Place after = snapshot.place(stop.next->site);
    if (same_lines(before.stack, after.stack) && !after.operator_name.empty() &&
        before.operator_name == after.operator_name) {
      during = in_operator(after);
      after.name.clear();
      place_at(finding, after);
    }
  }
  finding.kernel = demangle(logged);
  const std::string title = logged.empty() ? "a library call or a copy" : title_of({.name = logged});
  finding.message = fmt::format("{}{} {}", title, during, deed);
  finding.notes.emplace_back(
      "no recorded launch was running, so it was work that passes the recorder unseen");
  if (stop.previous != nullptr)
    relate(finding, snapshot, stop.previous->site, "previous", "the last to finish was {}");
  if (stop.next != nullptr)
    relate(finding, snapshot, stop.next->site, "next", "the first not to start was {}");
}

// The places of the latest launches, each once. Only those of `kernel`, if it is given.
std::vector<const Launch*> latest_launches(const Snapshot& snapshot, const std::string& kernel) {
  std::vector<const Launch*> latest;
  std::set<Text> sites;
  for (u64 age = 0; age < (kernel.empty() ? kMostListed : kLaunches) && latest.size() < kMostListed; ++age) {
    const Launch* launch = snapshot.launch(snapshot.ring().launches - age);
    if (launch != nullptr && sites.insert(launch->site).second &&
        (kernel.empty() || snapshot.place(launch->site).name == kernel))
      latest.push_back(launch);
  }
  return latest;
}

void blame_unknown(Verdict& verdict, const Snapshot& snapshot, std::string_view deed,
                   const std::string& logged) {
  const Ring& ring = snapshot.ring();
  Finding& finding = verdict.finding;
  verdict.step = ring.step;
  verdict.hides_kernel = true;
  finding.kernel = demangle(logged);
  finding.message = fmt::format("{} {}", logged.empty() ? "some work" : title_of({.name = logged}), deed);
  finding.notes.emplace_back(ring.launches == 0 ? "no launch had passed the recorder"
                             : ring.runs_past_exceptions
                                 ? "the GPU ran on after its core dump, so it may have been any recent launch"
                                 : "without markers, it may have been any recent launch");
  std::vector<const Launch*> latest = latest_launches(snapshot, logged);
  // A graph or a library has launched it.
  if (latest.empty()) latest = latest_launches(snapshot, "");
  for (const Launch* launch : latest)
    relate(finding, snapshot, launch->site, "previous", "among the last was {}");
  if (ring.runs_past_exceptions) {
    finding.help.emplace_back(
        "for the launch and its line, record without core dumps and without --exception-log");
  } else if (ring.launches != 0) {
    finding.help.emplace_back("with CUDA_LAUNCH_BLOCKING=1, the first of these is the launch that failed");
  }
}

void name_last_launch(Verdict& verdict, const Snapshot& snapshot) {
  verdict.step = snapshot.ring().step;
  verdict.finding.message = "a process ended abruptly";
  const Launch* last = snapshot.launch(snapshot.ring().launches);
  if (last == nullptr) return;
  verdict.step = last->step != 0 ? last->step : verdict.step;
  const Place place = snapshot.place(last->site);
  place_at(verdict.finding, place);
  verdict.finding.message =
      fmt::format("{} was the last launch before its process ended abruptly", title_of(place));
  verdict.finding.notes.push_back(launch_text(snapshot, *last, place.kind));
}

void add_source(Finding& finding, StickyError::Source source) {
  using enum StickyError::Source;
  if (source == Outside)
    finding.notes.emplace_back("the error came from outside this process's work, which only met it");
  if (source == PeerOrHardware) {
    finding.causes.push_back({.id = CauseId::KernelBug,
                              .confidence = Confidence::Likely,
                              .message = "it made an invalid access to another GPU's memory, over NVLink"});
  }
  if (source != Hardware && source != PeerOrHardware) return;
  finding.causes.push_back({.id = CauseId::Hardware,
                            .confidence = source == Hardware ? Confidence::Likely : Confidence::Possible,
                            .message = "the GPU itself is at fault, and this work only met it"});
  finding.help.emplace_back("look for Xid lines in `dmesg`, and run `nvidia-smi -q -d ECC`");
}

void add_error(Finding& finding, const Snapshot& snapshot, const StickyError& error) {
  finding.error = error.name;
  add_source(finding, error.source);
  Place told = snapshot.place(snapshot.ring().fault.site);
  const StickyError* reported = sticky_error(snapshot.ring().fault.error);
  if (reported == nullptr) {
    finding.notes.emplace_back(
        "CUDA reported no error to that process, but the driver halted it for this one");
  } else if (told.name.empty()) {
    finding.notes.push_back(fmt::format("the error is {}; cuwhy found it as the program ended", error.name));
  } else {
    finding.related.push_back({.role = "reported",
                               .stack = std::move(told.stack),
                               .message = fmt::format("CUDA reported {} to {}", reported->name, told.name)});
  }
}

// A graph or a library may run any kernel, and the log may name none.
bool may_include(std::span<const Running> running, const std::string& kernel) {
  return std::ranges::any_of(running, [&](const Running& each) {
    return kernel.empty() || each.place.kind != Kind::Kernel || each.place.name.empty() ||
           each.place.name == kernel;
  });
}

LoggedException exception_of(const Snapshot& snapshot, std::span<const Running> running,
                             const std::vector<LoggedException>& log) {
  const Ring& ring = snapshot.ring();
  if (ring.fault.error != 0) return exception_on(log, ring.fault.device);
  if (!snapshot.was_halted() && !snapshot.was_aborted()) return {};
  for (const Context& context : ring.contexts) {
    if (context.arch == 0) break;
    LoggedException logged = exception_on(log, context.device);
    // The log names no process, and one may abort for reasons of its own.
    if (!logged.type.empty() && (snapshot.was_halted() || may_include(running, logged.kernel))) return logged;
  }
  return {};
}

const StickyError* error_of(const Snapshot& snapshot, const LoggedException& logged) {
  const int reported = snapshot.ring().fault.error;
  const bool is_blurred = snapshot.was_halted() ? reported == 0 || reported == kLaunchFailure
                                                : reported == 0 && !logged.type.empty();
  return sticky_error(is_blurred ? error_of(logged) : reported);
}

// The log can show that the markers were copied too late.
bool markers_mislead(const Snapshot& snapshot, std::span<const Running> running, const std::string& logged) {
  if (snapshot.markers_may_have_overtaken()) return true;
  return snapshot.ring().runs_past_exceptions && !running.empty() && !may_include(running, logged);
}

// Of several busy streams, the likeliest is the one whose operator was given a bad value.
void put_suspects_first(std::vector<Running>& running, const Snapshot& snapshot) {
  const Ring& ring = snapshot.ring();
  const BrokenRule& rule = ring.broken_rule.time != 0 ? ring.broken_rule : ring.suspected_rule;
  if (rule.time == 0) return;
  const Stack lines = snapshot.place(rule.site).stack;
  std::stable_partition(running.begin(), running.end(),
                        [&](const Running& each) { return same_lines(each.place.stack, lines); });
}

std::optional<Verdict> find_ending(const Snapshot& snapshot, const std::vector<LoggedException>& log) {
  const std::vector<Stop> stops = stops_of(snapshot);
  std::vector<Running> running = running_work(snapshot, stops);
  put_suspects_first(running, snapshot);
  const LoggedException logged = exception_of(snapshot, running, log);
  const StickyError* error = error_of(snapshot, logged);
  const bool in_flight = !stops.empty() && stops.front().running != 0;
  if (error == nullptr && (snapshot.ring().exited || snapshot.ring().launches + snapshot.ring().step == 0))
    return std::nullopt;

  Verdict verdict{.finding = {.code = Code::GpuFault},
                  .time = snapshot.ring().fault.time,
                  .lane = stops.empty() ? 0 : stops.front().lane};
  if (error == nullptr) {
    verdict.finding.severity = Severity::Note;
    if (in_flight) {
      blame_launch(verdict, snapshot, stops, running, "had not finished when its process ended abruptly");
    } else {
      name_last_launch(verdict, snapshot);
    }
    verdict.finding.notes.emplace_back("CUDA had reported no error to that process");
    if (in_flight && snapshot.was_aborted() && log.empty()) {
      verdict.finding.help.emplace_back(
          "with CUDA_ENABLE_COREDUMP_ON_EXCEPTION, the driver aborts a process that faults; --exception-log "
          "tells whether it did");
    }
    return verdict;
  }
  if (verdict.time == 0) verdict.time = nanoseconds_now();
  if (error->source == StickyError::Source::Work && markers_mislead(snapshot, running, logged.kernel)) {
    blame_unknown(verdict, snapshot, error->deed, logged.kernel);
  } else if (in_flight || !running.empty()) {
    blame_launch(verdict, snapshot, stops, running, error->deed, logged.kernel);
  } else if (!stops.empty() && snapshot.ring().markers_refused == 0) {
    blame_gap(verdict, snapshot, stops.front(), error->deed, logged.kernel);
  } else {
    blame_unknown(verdict, snapshot, error->deed, logged.kernel);
  }
  if (!logged.type.empty()) {
    verdict.finding.notes.push_back(fmt::format("the driver's log has {}{}", logged.type,
                                                logged.kernel.empty()
                                                    ? ", but no kernel, since the warp had ended by then"
                                                    : " in " + title_of({.name = logged.kernel})));
  }
  add_error(verdict.finding, snapshot, *error);
  return verdict;
}

bool is_at(const Verdict& verdict, const Snapshot& snapshot, const BrokenRule& rule) {
  const Place place = snapshot.place(rule.site);
  return rule.time != 0 && verdict.finding.severity == Severity::Error &&
         same_lines(place.stack, verdict.finding.stack);
}

// The operator may have done its work in a way that the recorder does not see.
bool follows_unseen(const Verdict& verdict, const BrokenRule& rule) {
  constexpr i64 kSoon = 10'000'000'000;
  return rule.time != 0 && verdict.hides_kernel && verdict.finding.stack.empty() &&
         verdict.time - rule.time < kSoon;
}

Verdict broken_without_fault(const Snapshot& snapshot, const BrokenRule& rule) {
  Verdict verdict{
      .finding = {.code = Code::BadArgument}, .time = rule.time, .step = rule.step, .rule = &rule};
  const Place place = snapshot.place(rule.site);
  place_at(verdict.finding, place);
  verdict.finding.message = fmt::format("the GPU found a bad value in an argument{}", in_operator(place));
  if (rule.in_graph) verdict.finding.notes.emplace_back("the call was captured in a CUDA graph at this line");
  return verdict;
}

}  // namespace

std::vector<Verdict> find_verdicts(const Snapshot& snapshot, const std::vector<LoggedException>& log) {
  const Ring& ring = snapshot.ring();
  std::vector<Verdict> verdicts;
  if (ring.overrun.time != 0) verdicts.push_back(describe_overrun(snapshot));
  std::optional<Verdict> ending = find_ending(snapshot, log);
  if (ending && is_at(*ending, snapshot, ring.broken_rule)) {
    ending->rule = &ring.broken_rule;
  } else if (ending && follows_unseen(*ending, ring.broken_rule)) {
    place_at(ending->finding, snapshot.place(ring.broken_rule.site));
    ending->rule = &ring.broken_rule;
    ending->step = ring.broken_rule.step;
  } else if (ring.broken_rule.time != 0) {
    verdicts.push_back(broken_without_fault(snapshot, ring.broken_rule));
  } else if (ending && is_at(*ending, snapshot, ring.suspected_rule)) {
    ending->rule = &ring.suspected_rule;
  }
  std::ranges::sort(verdicts, {}, &Verdict::time);
  if (ending && (verdicts.empty() || ending->finding.severity == Severity::Error))
    verdicts.push_back(std::move(*ending));
  for (size_t later = 1; later < verdicts.size(); ++later)
    verdicts[later].finding.notes.emplace_back("this came after the error above, and may follow from it");
  return verdicts;
}

std::optional<Unchecked> gap_at_end(const Snapshot& snapshot, bool is_daemon) {
  const Ring& ring = snapshot.ring();
  if (snapshot.was_halted() || ring.fault.error != 0 || ring.overrun.time != 0 || ring.broken_rule.time != 0)
    return std::nullopt;
  const bool had_work = std::ranges::any_of(
      stops_of(snapshot), [](const Stop& stop) { return stop.running != 0 || stop.next != nullptr; });
  if (had_work) {
    return Unchecked{.name = "a process's last launches",
                     .reason = ring.exited ? "they had not finished when it exited"
                                           : "it was killed or called `_exit` before they had finished",
                     .help = "synchronize with the GPU before the process ends"};
  }
  if (ring.exited || ring.guard.with_pages + ring.guard.with_zones_only == 0) return std::nullopt;
  return Unchecked{.name = "the red zones at a process's end",
                   .reason = "it was killed or called `_exit`, so an overrun may have gone unseen",
                   .help = "let it exit normally; for a pool of workers, call `close()` and `join()`",
                   // That is a pool's usual way, and each of their launches was checked.
                   .executed = is_daemon};
}

}  // namespace cuwhy::recorder
