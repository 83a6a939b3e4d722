#include "preload/recorder/watch.h"

#include <algorithm>
#include <chrono>
#include <cstdlib>

#include "preload/recorder/batches.h"
#include "preload/recorder/capture.h"
#include "preload/recorder/objects.h"
#include "preload/recorder/sites.h"

namespace cuwhy::recorder {
namespace {

constinit DriverFunction is_capturing("cuStreamIsCapturing");
constinit DriverFunction query_stream("cuStreamQuery");

struct ThreadState {
  int depth;  // A library's own launches are part of its call.
  Text call;
  u32 call_elements;
};

constinit thread_local ThreadState thread{};

// A marker would become part of the graph. The legacy stream answers with an error during a capture.
bool is_outside_capture(Handle stream) {
  int state = 0;
  return noticed("a launch", is_capturing(stream, &state)) == 0 && state == 0;
}

}  // namespace

Work named_work(Kind kind, const char* function, Handle stream) {
  return {.kind = kind, .kernel = {.name = function, .identity = address_of(function)}, .stream = stream};
}

Watch::Watch(const Work& work) noexcept : work_(work) {
  if (thread.depth++ != 0) return;
  Recording* recording = Recording::get();
  if (recording == nullptr || recording->is_frozen()) return;
  // Without a context there can be no marker yet: the runtime makes one current in this call.
  const Handle context = current_context();
  if (context != 0 && !is_outside_capture(work.stream)) return;
  recording_ = recording;
  if (context != 0) begin(context, false);
}

Watch::~Watch() { --thread.depth; }

void Watch::begin(Handle context, bool late) try {
  // Now that CUDA has started, so that it runs before CUDA's own handler.
  [[maybe_unused]] static const int registered = std::atexit(note_exit);
  Ring& ring = recording_->ring();
  const Text site = current_site(*recording_, work_.kind, work_.kernel.name, work_.kernel.identity);
  if (context != 0) lane_.emplace(*recording_, context, work_.stream);
  if (work_.kind == Kind::Kernel && !late && captures_kernels() && lane_->context() != nullptr)
    capture_if_wanted(*recording_, work_, site, *lane_->context());
  if (work_.kind == Kind::Library)
    std::atomic_ref(ring.library_calls).fetch_add(1, std::memory_order_relaxed);

  sequence_ = std::atomic_ref(ring.launches).fetch_add(1, std::memory_order_relaxed) + 1;
  Launch& launch = ring.ring[sequence_ % kLaunches];
  std::atomic_ref(launch.sequence).store(0);
  launch = {.stream = work_.stream,
            .step = std::atomic_ref(ring.step).load(std::memory_order_relaxed),
            .grid = work_.grid,
            .block = work_.block,
            .dynamic_shared_bytes = static_cast<u32>(work_.dynamic_shared_bytes),
            .site = site,
            .call = thread.call,
            .call_elements = thread.call_elements,
            .lane = lane_ ? lane_->lane() : kNoLane,
            .marked_late = late};
  std::atomic_ref(launch.sequence).store(sequence_, std::memory_order_release);
  if (!lane_) return;
  noticed("a launch", lane_->mark_start(sequence_));
  launch.lane = lane_->lane();
} catch (const std::exception&) {
  recording_->ring().lost_launches = true;
  recording_ = nullptr;
}

int Watch::end(int result) noexcept {
  if (recording_ != nullptr && sequence_ == 0) {
    const Handle context = current_context();
    int state = 0;
    if (context == 0 || is_capturing(work_.stream, &state) != 0 || state == 0) begin(context, true);
  }
  if (recording_ != nullptr && lane_) noticed("a launch", lane_->mark_end(sequence_));
  lane_.reset();
  if (sequence_ != 0 && recording_ != nullptr && work_.kind != Kind::Library && result != 0 &&
      sticky_error(result) == nullptr) {
    std::atomic_ref(recording_->ring().refused_launches).fetch_add(1, std::memory_order_relaxed);
    recording_->ring().refusal = result;
  }
  // A library has results of its own.
  return work_.kind == Kind::Library ? result : noticed("a launch", result);
}

void note_fault(const char* function, int error) noexcept {
  Recording* recording = Recording::get();
  if (recording == nullptr) return;
  // Another thread that is told of it may abort the process, so it waits until all is written.
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  if (recording->is_frozen()) return;
  Ring& ring = recording->ring();
  ring.fault.time = std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
  ring.fault.device = current_device();
  try {
    copy_markers(*recording);
    std::atomic_ref(ring.fault.error).store(error);
    spill_batches(*recording);
    ring.fault.site = current_site(*recording, Kind::Wait, function, address_of(function));
  } catch (const std::exception&) {
    std::atomic_ref(ring.fault.error).store(error);
  }
}

void look_for_fault() noexcept {
  const Recording* recording = Recording::if_started();
  if (recording == nullptr || recording->ring().launches == 0 || current_context() == 0) return;
  noticed("", query_stream(kLegacyStream));
}

void note_exit() noexcept {
  Recording* recording = Recording::if_started();
  if (recording == nullptr) return;
  look_for_fault();
  recording->ring().exited = true;
}

void set_call(Text call, u32 elements) {
  thread.call = call;
  thread.call_elements = elements;
}

}  // namespace cuwhy::recorder
