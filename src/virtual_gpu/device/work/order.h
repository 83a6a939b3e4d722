// Which work CUDA promises to have finished before which, whatever order we happened to run it in.
#pragma once

#include <map>
#include <optional>

#include "core/support/integers.h"

namespace cuwhy::device {

struct Stream;

// For each stream, the number of its last piece of work before some point.
using VectorClock = std::map<u64, u64>;

// One piece of work.
struct Moment {
  u64 stream = 0;
  u64 number = 0;
};

// The check starts at a second stream, a graph with branches or a dependent launch, or at once under
// `--checks streams`. Until then, each piece of work leaves only a sample of what it touched, which costs
// next to nothing.
bool checks_streams();
void note_stream_in_use(const Stream& stream);
void start_stream_check();

// Counts a piece of work that the stream executes now.
Moment next_moment(const Stream& stream);
// Of its latest piece, unless the host has waited for that, or a dependent launch can no longer overlap it.
std::optional<Moment> last_moment(const Stream& stream);
void end_overlap(const Stream& stream);
// Only if the clock, for which the stream now waits, comes after that piece.
void end_overlap_by(const Stream& stream, const VectorClock& clock);
// Whether the stream's next work must wait for that.
bool is_before(Moment moment, const Stream& stream);
bool host_has_seen(Moment moment);

// All host threads count as one.
VectorClock clock_of(const Stream& stream);
void stream_waits_for(const Stream& stream, const VectorClock& clock);
void host_waits_for(const VectorClock& clock);
void host_waits_for_device(int device);

}  // namespace cuwhy::device
