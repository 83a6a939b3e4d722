#pragma once

#include <atomic>

#include "preload/recorder/recording.h"

namespace cuwhy::recorder {

// The one `State` of this recording. A forked child has another recording and starts afresh, so it never
// meets a lock that its parent held. None is destroyed: other threads may be in a CUDA call while the process
// exits.
template <class State>
State& per_process(const Recording& recording) {
  struct Owned {
    const Recording* owner;
    State state{};
  };
  static constinit std::atomic<Owned*> current = nullptr;
  Owned* known = current;
  if (known != nullptr && known->owner == &recording) return known->state;
  auto* fresh = new Owned{&recording};
  if (current.compare_exchange_strong(known, fresh)) return fresh->state;
  delete fresh;
  return known->state;
}

}  // namespace cuwhy::recorder
