// Before and after each launch, its stream writes a number to host memory. The host never waits for them, and
// they outlive the context: the last one tells where the stream stopped.
#pragma once

#include <mutex>

#include "preload/recorder/contexts.h"

namespace cuwhy::recorder {

// One launch's use of its stream's lane. Others that launch on this stream wait until it ends, so that no
// launch comes between another's markers.
class LaneUse {
 public:
  // For an explicit stream of the current context.
  LaneUse(Recording& recording, KnownContext& context, Handle stream);

  // kNoLane if the driver refuses markers, or all lanes are busy.
  u16 lane() const { return lane_; }

  // These return the driver's result.
  int mark_start(u64 sequence);
  int mark_end(u64 sequence);

 private:
  int mark(u64 value);

  Ring& ring_;
  KnownContext& context_;
  Handle stream_;
  u16 lane_ = kNoLane;
  std::unique_lock<std::mutex> lock_;
};

// Brings the ring's copies of the markers up to date.
void copy_markers(Recording& recording);

}  // namespace cuwhy::recorder
