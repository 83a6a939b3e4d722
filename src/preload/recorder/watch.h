// Records the work that a call gives the GPU. Nothing here throws, or changes what the call returns.
#pragma once

#include <optional>

#include "preload/recorder/faults.h"
#include "preload/recorder/graph_markers.h"
#include "preload/recorder/guard/zone_checks.h"
#include "preload/recorder/markers.h"
#include "preload/recorder/work.h"

namespace cuwhy::recorder {

class Watch {
 public:
  explicit Watch(const Work& work) noexcept;
  Watch(const Watch&) = delete;
  ~Watch();

  // Takes the call's result, and returns it.
  int end(int result) noexcept;

 private:
  void begin(Handle handle, bool late);
  void begin_in_graph(Handle handle);
  void lose();

  const Work& work_;
  Recording* recording_ = nullptr;  // Null if the work is not recorded.
  std::optional<LaneUse> lane_;
  std::optional<GraphMarker> in_graph_;
  std::unique_ptr<ZoneChecks> zones_;
  u64 sequence_ = 0;
};

template <class Call>
int watch(const Work& work, Call call) {
  Watch watched(work);
  return watched.end(call());
}

}  // namespace cuwhy::recorder
