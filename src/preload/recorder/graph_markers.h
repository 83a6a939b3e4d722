// Markers for work that is captured in a CUDA graph. They are tiny kernels, which every kind of graph
// accepts.
#pragma once

#include "preload/recorder/own_kernels.h"

namespace cuwhy::recorder {

class GraphMarker {
 public:
  // For a stream of this context that is capturing.
  GraphMarker(Recording& recording, const KnownContext& context, Handle stream);

  // False if nothing may be added to this graph.
  explicit operator bool() const { return kernels_ != nullptr; }
  // In each replay, from here on, the stream is in this `Launch`, or with 0 in none.
  void mark(Text launch) const;

 private:
  const OwnKernels* kernels_ = nullptr;
  Handle stream_;
  u64 address_ = 0;
};

}  // namespace cuwhy::recorder
