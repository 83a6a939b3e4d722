#include "preload/recorder/watch.h"

#include <cstdlib>

#include "preload/recorder/batch_use.h"
#include "preload/recorder/capture.h"
#include "preload/recorder/settings.h"
#include "preload/recorder/sites.h"

namespace cuwhy::recorder {
namespace {

// A library's own launches are part of its call.
constinit thread_local int depth = 0;

}  // namespace

Watch::Watch(const Work& work) noexcept : work_(work) {
  if (depth++ != 0) return;
  Recording* recording = Recording::get();
  if (recording == nullptr || recording->is_frozen()) return;
  // Without a context there can be no marker yet: the runtime makes one current in this call.
  const Handle context = current_context();
  int result = 0;
  const CaptureState capture = context != 0 ? capture_state(work.stream, &result) : CaptureState::None;
  noticed("a launch", result);
  if (capture == CaptureState::Unusable) return;
  recording_ = recording;
  if (capture == CaptureState::Active) {
    begin_in_graph(context);
  } else if (context != 0) {
    begin(context, false);
  }
}

Watch::~Watch() { --depth; }

void Watch::lose() {
  recording_->ring().lost_launches = true;
  recording_ = nullptr;
}

void Watch::begin(Handle handle, bool late) try {
  // Now that CUDA has started, so that it runs before CUDA's own handler.
  [[maybe_unused]] static const int registered = std::atexit(note_exit);
  Ring& ring = recording_->ring();
  Launch entry =
      launch_of(work_, current_site(*recording_, work_.kind, work_.kernel.name, work_.kernel.identity));
  entry.step = step_of_work(*recording_, handle, work_);
  entry.marked_late = late;
  look_for_evidence(*recording_);
  if (KnownContext* context = handle != 0 ? known_context(*recording_, handle) : nullptr) {
    if (settings().guard_budget && !late)
      zones_ = std::make_unique<ZoneChecks>(*recording_, *context, work_, entry.site, false);
    entry.lane = lane_.emplace(*recording_, *context, work_.stream).lane();
    if (work_.kind == Kind::Kernel && !late && captures_kernels())
      capture_if_wanted(*recording_, work_, entry, ring.contexts.at(context->index));
  }
  if (work_.kind == Kind::Library)
    std::atomic_ref(ring.library_calls).fetch_add(1, std::memory_order_relaxed);

  sequence_ = std::atomic_ref(ring.launches).fetch_add(1, std::memory_order_relaxed) + 1;
  Launch& launch = ring.ring[sequence_ % kLaunches];
  std::atomic_ref(launch.sequence).store(0, std::memory_order_relaxed);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  launch = entry;
  std::atomic_ref(launch.sequence).store(sequence_, std::memory_order_release);
  if (!lane_) return;
  noticed("a launch", lane_->mark_start(sequence_));
  launch.lane = lane_->lane();
  if (zones_) zones_->check_before(sequence_);
} catch (const std::exception&) {
  lose();
}

void Watch::begin_in_graph(Handle handle) try {
  Recording& recording = *recording_;
  KnownContext* context = known_context(recording, handle);
  if (context != nullptr && in_graph_.emplace(recording, *context, work_.stream)) {
    const Text site = current_site(recording, work_.kind, work_.kernel.name, work_.kernel.identity);
    const Text launch = recording.intern_object(launch_of(work_, site));
    if (settings().guard_budget)
      zones_ = std::make_unique<ZoneChecks>(recording, *context, work_, site, true);
    in_graph_->mark(launch);
    if (zones_) zones_->check_before(launch);
  } else {
    in_graph_.reset();
  }
  recording_ = nullptr;
} catch (const std::exception&) {
  lose();
}

int Watch::end(int result) noexcept {
  if (recording_ != nullptr && sequence_ == 0) {
    const Handle context = current_context();
    if (context == 0 || capture_state(work_.stream) != CaptureState::Active) begin(context, true);
  }
  if (zones_) zones_->check_after();
  if (in_graph_) in_graph_->mark(0);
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

}  // namespace cuwhy::recorder
