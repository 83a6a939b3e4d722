#include "preload/recorder/graph_markers.h"

#include <algorithm>
#include <cstddef>

#include "preload/python_frames/context.h"
#include "preload/recorder/driver_lookup.h"
#include "preload/recorder/objects.h"
#include "preload/recorder/settings.h"

namespace cuwhy::recorder {
namespace {

constinit DriverFunction capture_info("cuStreamGetCaptureInfo_v2");

// A program that picks nodes out of its graph to change them might pick ours. Python's libraries do not. Of
// others we must see that they do not, and a static runtime hides what its program calls.
bool leaves_nodes_alone() {
  if (python::current_stack()) return true;
  bool captures = false;
  for (const Object& object : loaded_objects()) {
    if (is_nvidias_or_ours(object.path)) continue;
    for (const char* call : {"GraphGetNodes", "NodeSetParams", "NodeSetEnabled"}) {
      if (has_symbol_with(object, call)) return false;
    }
    captures |= has_symbol_with(object, "StreamBeginCapture");
  }
  return captures;
}

}  // namespace

GraphMarker::GraphMarker(Recording& recording, const KnownContext& context, Handle stream) : stream_(stream) {
  int state = 0;
  u64 id = 0;
  if (!settings().marks_graphs || context.markers_on_gpu == 0 ||
      capture_info(stream, &state, &id, nullptr, nullptr, nullptr) != 0) {
    return;
  }
  static constinit thread_local std::pair<u64, bool> judged = {0, false};
  if (judged.first != id) judged = {id, leaves_nodes_alone()};
  if (!judged.second) return;
  kernels_ = own_kernels(recording, context);
  // Graphs that were captured in one stream may be replayed side by side.
  const u64 lane = scramble(scramble(id) ^ stream) % kGraphLanes;
  address_ = context.markers_on_gpu + offsetof(MarkerPage, in_graphs) + lane * sizeof(Text);
}

void GraphMarker::mark(Text launch) const {
  const std::array<u64, 2> marker = {address_, launch};
  launch_own(kernels_->mark, 1, 1, stream_, &marker);
}

}  // namespace cuwhy::recorder
