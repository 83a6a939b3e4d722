#include "inspect/recording/suspects.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "core/support/text.h"

namespace cuwhy::recorder {
namespace {

constexpr size_t kMostListed = 5;

// Where one stream stopped.
struct Stop {
  size_t lane = 0;
  bool elsewhere = false;  // On another device than the one that reported the fault.
  u64 running = 0;         // The sequence of the launch that it was in; 0 if it was between two.
  const Launch* previous = nullptr;
  const Launch* next = nullptr;
};

const Launch* launch_in(const Snapshot& snapshot, size_t lane, u64 sequence) {
  const Launch* launch = snapshot.launch(sequence);
  return launch != nullptr && launch->lane == lane ? launch : nullptr;
}

Stop stop_of(const Snapshot& snapshot, size_t lane, u64 progress) {
  const Ring& ring = snapshot.ring();
  Stop stop{lane, ring.fault.error != 0 && snapshot.context_of(lane).device != ring.fault.device};
  const u64 sequence = progress / 2;
  if (progress == started(sequence)) {
    stop.running = sequence;
    return stop;
  }
  stop.previous = launch_in(snapshot, lane, sequence);
  for (u64 age = 0; age < kLaunches && ring.launches - age > sequence; ++age) {
    if (const Launch* later = launch_in(snapshot, lane, ring.launches - age)) stop.next = later;
  }
  if (stop.next != nullptr && stop.next->marked_late) stop.running = stop.next->sequence;
  return stop;
}

// The likeliest first: in a launch, the oldest; then with work waiting; then the latest to have been used.
std::vector<Stop> stops_of(const Snapshot& snapshot) {
  std::vector<Stop> stops;
  for (size_t lane = 0; lane < kLanes; ++lane) {
    if (const auto progress = snapshot.progress(lane)) stops.push_back(stop_of(snapshot, lane, *progress));
  }
  std::ranges::sort(stops, {}, [&](const Stop& stop) {
    return std::tuple(stop.running == 0, stop.elsewhere, stop.running, stop.next == nullptr,
                      ~snapshot.ring().lanes[stop.lane].last);
  });
  return stops;
}

std::string stream_text(const Snapshot& snapshot, const Launch& launch) {
  std::string text = launch.stream == 1   ? "the default stream"
                     : launch.stream == 2 ? "a thread's default stream"
                                          : fmt::format("stream {:#x}", launch.stream);
  return launch.lane == kNoLane ? text
                                : fmt::format("{} of GPU {}", text, snapshot.context_of(launch.lane).device);
}

std::string launch_text(const Snapshot& snapshot, const Launch& launch, Kind kind) {
  std::string text = fmt::format("it was launch {} of {}", launch.sequence, snapshot.ring().launches);
  if (launch.step != 0) text += fmt::format(", in step {}", launch.step);
  text += ", on " + stream_text(snapshot, launch);
  if (kind != Kind::Kernel) return text;
  text += fmt::format(", with grid ({}) and block ({})", fmt::join(launch.grid, ","),
                      fmt::join(launch.block, ","));
  if (launch.dynamic_shared_bytes != 0)
    text += fmt::format(" and {} of shared memory", byte_size(launch.dynamic_shared_bytes));
  return text;
}

std::string in_operator(const Place& place) {
  return place.operator_name.empty() ? "" : fmt::format(" during operator `{}`", place.operator_name);
}

// `wording` has a {} for the launch.
void relate(Finding& finding, const Snapshot& snapshot, const Launch* launch, const char* role,
            fmt::format_string<std::string> wording) {
  if (launch == nullptr) return;
  Place place = snapshot.place(launch->site);
  const std::string message = fmt::format(wording, title_of(place) + in_operator(place));
  finding.related.push_back({.role = role, .stack = std::move(place.stack), .message = message});
}

void blame_launch(Verdict& verdict, const Snapshot& snapshot, std::span<const Stop> stops,
                  std::string_view deed) {
  Finding& finding = verdict.finding;
  const Stop& stop = stops.front();
  verdict.launch = launch_in(snapshot, stop.lane, stop.running);
  std::string title =
      fmt::format("launch {}, which {} later ones have pushed out of the ring,", stop.running, kLaunches);
  if (verdict.launch != nullptr) {
    const Place place = snapshot.place(verdict.launch->site);
    place_at(finding, place);
    title = title_of(place) + (place.kind == Kind::Library ? in_operator(place) : "");
    verdict.step = verdict.launch->step;
    finding.notes.push_back(launch_text(snapshot, *verdict.launch, place.kind));
  }
  size_t others = 0;
  for (const Stop& other : stops.subspan(1)) {
    if (other.running == 0 || other.elsewhere != stop.elsewhere || ++others > kMostListed) continue;
    relate(finding, snapshot, launch_in(snapshot, other.lane, other.running), "in-flight",
           "another stream was running {}");
  }
  const bool is_alone = others == 0 || snapshot.ring().fault.error == 0;
  finding.message = fmt::format("{}{} {}", title, is_alone ? "" : ", or work that ran beside it,", deed);
  if (stop.elsewhere) {
    finding.notes.push_back(fmt::format("the error came from GPU {}, which was running no recorded launch",
                                        snapshot.ring().fault.device));
  }
}

void blame_gap(Verdict& verdict, const Snapshot& snapshot, const Stop& stop, std::string_view deed) {
  Finding& finding = verdict.finding;
  verdict.step = stop.next != nullptr ? stop.next->step : snapshot.ring().step;
  std::string during;
  if (stop.previous != nullptr && stop.next != nullptr && stop.previous->step == stop.next->step) {
    const Place before = snapshot.place(stop.previous->site);
    Place after = snapshot.place(stop.next->site);
    const bool same_line =
        std::ranges::equal(before.stack, after.stack, {}, &Frame::location, &Frame::location);
    if (same_line && !after.operator_name.empty() && before.operator_name == after.operator_name) {
      during = in_operator(after);
      after.name.clear();
      place_at(finding, after);
    }
  }
  finding.message = fmt::format("a library call or a copy{} {}", during, deed);
  finding.notes.emplace_back(
      "no recorded launch was running, so it was work that passes the recorder unseen");
  relate(finding, snapshot, stop.previous, "previous", "the last to finish was {}");
  relate(finding, snapshot, stop.next, "next", "the first not to start was {}");
}

void blame_unknown(Verdict& verdict, const Snapshot& snapshot, std::string_view deed) {
  const Ring& ring = snapshot.ring();
  verdict.step = ring.step;
  verdict.finding.message = fmt::format("work on the GPU {}", deed);
  verdict.finding.notes.emplace_back(ring.launches == 0
                                         ? "no launch had passed the recorder"
                                         : "without markers, it may have been any recent launch");
  for (u64 age = 0; age < kMostListed; ++age)
    relate(verdict.finding, snapshot, snapshot.launch(ring.launches - age), "previous",
           "among the last was {}");
  if (ring.launches != 0) {
    verdict.finding.help.emplace_back(
        "with CUDA_LAUNCH_BLOCKING=1, the first of these is the launch that failed");
  }
}

void name_last_launch(Verdict& verdict, const Snapshot& snapshot) {
  verdict.step = snapshot.ring().step;
  verdict.finding.message = "a process ended abruptly";
  const Launch* last = snapshot.launch(snapshot.ring().launches);
  if (last == nullptr) return;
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
  if (told.name.empty()) {
    finding.notes.push_back(fmt::format("the error is {}; cuwhy found it as the program ended", error.name));
  } else {
    finding.related.push_back({.role = "reported",
                               .stack = std::move(told.stack),
                               .message = fmt::format("CUDA reported {} to {}", error.name, told.name)});
  }
}

}  // namespace

std::string title_of(const Place& place) {
  if (place.kind == Kind::Graph) return "a CUDA graph";
  if (place.kind == Kind::Library) return fmt::format("the library call `{}`", place.name);
  if (place.name.empty()) return "a kernel of unknown name";
  return fmt::format("kernel `{}`", short_function_name(demangle(place.name)));
}

void place_at(Finding& finding, const Place& place) {
  if (place.kind == Kind::Kernel) finding.kernel = demangle(place.name);
  finding.operator_name = place.operator_name;
  finding.phase = place.phase;
  finding.stack = place.stack;
}

std::optional<Verdict> find_suspects(const Snapshot& snapshot) {
  const StickyError* error = sticky_error(snapshot.ring().fault.error);
  const std::vector<Stop> stops = stops_of(snapshot);
  const bool in_flight = !stops.empty() && stops.front().running != 0;
  if (error == nullptr && (snapshot.ring().exited || snapshot.ring().launches + snapshot.ring().step == 0))
    return std::nullopt;

  Verdict verdict{.finding = {.code = Code::GpuFault}, .lane = stops.empty() ? 0 : stops.front().lane};
  if (error == nullptr) {
    verdict.finding.severity = Severity::Note;
    if (in_flight) {
      blame_launch(verdict, snapshot, stops, "had not finished when its process ended abruptly");
    } else {
      name_last_launch(verdict, snapshot);
    }
    verdict.finding.notes.emplace_back("CUDA had reported no error to that process");
    return verdict;
  }
  if (in_flight) {
    blame_launch(verdict, snapshot, stops, error->deed);
  } else if (!stops.empty() && snapshot.ring().markers_refused == 0) {
    blame_gap(verdict, snapshot, stops.front(), error->deed);
  } else {
    blame_unknown(verdict, snapshot, error->deed);
  }
  add_error(verdict.finding, snapshot, *error);
  return verdict;
}

}  // namespace cuwhy::recorder
