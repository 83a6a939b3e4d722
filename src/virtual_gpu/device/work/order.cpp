#include "virtual_gpu/device/work/order.h"

#include <algorithm>

#include "core/session/journal.h"
#include "core/session/options.h"
#include "virtual_gpu/device/scanning.h"
#include "virtual_gpu/device/stream.h"
#include "virtual_gpu/device/work/pinned_sources.h"

namespace cuwhy::device {
namespace {

struct Timeline {
  int device = 0;
  bool legacy = false;
  bool blocking = false;
  VectorClock clock;  // Beyond what the host has seen, which comes before all later work.
  u64 overlaps_after = 0;
};

auto& timelines = *new std::map<u64, Timeline>;
auto& seen_by_host = *new VectorClock;
u64 first_stream = 0;
bool has_started = false;

bool includes(const VectorClock& clock, Moment moment) {
  const auto found = clock.find(moment.stream);
  return found != clock.end() && found->second >= moment.number;
}

void join(VectorClock& clock, const VectorClock& other) {
  for (const auto& [stream, number] : other) {
    if (!host_has_seen({stream, number})) clock[stream] = std::max(clock[stream], number);
  }
}

VectorClock& own_clock(const Stream& stream) {
  return timelines.try_emplace(stream.id, Timeline{stream.device, stream.legacy, stream.blocking})
      .first->second.clock;
}

// The legacy default stream and the blocking streams wait for one another.
VectorClock& clock_with_implicit_waits(const Stream& stream) {
  VectorClock& clock = own_clock(stream);
  if (!stream.blocking) return clock;
  for (const auto& [id, other] : timelines) {
    if (other.device == stream.device && other.blocking && other.legacy != stream.legacy)
      join(clock, other.clock);
  }
  return clock;
}

}  // namespace

bool checks_streams() {
  static const bool asked_for = session::options().checks.has(session::Check::Streams);
  // Skipped work has no place in a stream.
  return asked_for || (has_started && !is_scanning());
}

void note_stream_in_use(const Stream& stream) {
  if (first_stream == 0) first_stream = stream.id;
  if (stream.id != first_stream) start_stream_check();
}

void start_stream_check() {
  if (has_started || session::options().like_hardware) return;
  has_started = true;
  session::note_stream_check();
}

Moment next_moment(const Stream& stream) {
  static u64 last_number = 0;
  return {stream.id, clock_with_implicit_waits(stream)[stream.id] = ++last_number};
}

std::optional<Moment> last_moment(const Stream& stream) {
  const VectorClock& clock = own_clock(stream);
  const auto last = clock.find(stream.id);
  if (last == clock.end() || host_has_seen({stream.id, last->second})) return std::nullopt;
  if (last->second == timelines.at(stream.id).overlaps_after) return std::nullopt;
  return Moment{stream.id, last->second};
}

void end_overlap(const Stream& stream) {
  const auto last = stream.capture ? std::nullopt : last_moment(stream);
  if (last) timelines.at(stream.id).overlaps_after = last->number;
}

void end_overlap_by(const Stream& stream, const VectorClock& clock) {
  const auto last = stream.capture ? std::nullopt : last_moment(stream);
  if (last && includes(clock, *last)) end_overlap(stream);
}

bool is_before(Moment moment, const Stream& stream) {
  return host_has_seen(moment) || includes(own_clock(stream), moment);
}

bool host_has_seen(Moment moment) { return includes(seen_by_host, moment); }

VectorClock clock_of(const Stream& stream) { return clock_with_implicit_waits(stream); }

void stream_waits_for(const Stream& stream, const VectorClock& clock) {
  if (!clock.empty()) join(own_clock(stream), clock);
}

void host_waits_for(const VectorClock& clock) {
  if (clock.empty()) return;
  join(seen_by_host, clock);
  std::erase_if(timelines, [](const auto& entry) {
    return std::ranges::all_of(entry.second.clock, [](const auto& last) {
      return host_has_seen({last.first, last.second});
    });
  });
  settle_pinned_sources();
}

void host_waits_for_device(int device) {
  VectorClock clock;
  for (const auto& [id, timeline] : timelines) {
    if (timeline.device == device) join(clock, timeline.clock);
  }
  host_waits_for(clock);
}

}  // namespace cuwhy::device
