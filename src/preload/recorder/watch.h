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
  CUWHY_EACH_LAUNCH explicit Watch(Work& work) noexcept;
  Watch(const Watch&) = delete;
  CUWHY_EACH_LAUNCH ~Watch();

  // Takes the call's result, and returns it.
  CUWHY_EACH_LAUNCH int end(int result) noexcept;

 private:
  bool begin_as_before();
  [[gnu::noinline]] void begin_afresh();
  void append(Ring& ring, const Launch& entry);
  [[gnu::noinline]] int end_afresh(int result);
  void begin(Handle handle, bool late);
  void begin_in_graph(Handle handle);
  void lose();

  Work& work_;
  Recording* recording_ = nullptr;  // Null if the work is not recorded.
  std::optional<LaneUse> lane_;
  std::optional<GraphMarker> in_graph_;
  std::unique_ptr<ZoneChecks> zones_;
  u64 sequence_ = 0;
  u64 changes_ = 0;  // Before anything was found out.
  bool is_as_before_ = false;
};

int watch(auto&& work, auto call) {
  Watch watched(work);
  return watched.end(call());
}

}  // namespace cuwhy::recorder
