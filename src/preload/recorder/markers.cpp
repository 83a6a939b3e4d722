#include "preload/recorder/markers.h"

#include <pthread.h>

#include <utility>

#include "preload/recorder/objects.h"

namespace cuwhy::recorder {
namespace {

constinit DriverFunction register_memory("cuMemHostRegister_v2");
constinit DriverFunction device_pointer("cuMemHostGetDevicePointer_v2");
// From CUDA 11.7. The older one works only if the kernel module was loaded with an option for it.
constinit DriverFunction write_value("cuStreamWriteValue32_v2");
constinit DriverFunction write_value_v1("cuStreamWriteValue32");
constinit DriverFunction device_attribute("cuDeviceGetAttribute");
constinit DriverFunction device_memory("cuDeviceTotalMem_v2");
constinit DriverFunction device_count("cuDeviceGetCount");

constexpr u64 kLongestGap = u64{1} << 30;  // Between two launches of a lane, for 32 bits to tell them apart.

struct Page {
  Handle context = 0;
  MarkerPage* host = nullptr;
  std::atomic<u64> address = 0;  // For the GPU; 0 if it cannot write there.
  u64 doubts_settled = 0;
};

struct Key {
  Handle context = 0;
  Handle stream = 0;
  pthread_t thread = 0;  // For a per-thread stream.

  bool operator==(const Key&) const = default;
};

struct LaneState {
  std::mutex mutex;
  Key key;  // Changed only under both locks.
};

struct Lanes {
  const Ring* ring;
  std::mutex mutex;
  std::array<Page, kContexts> pages;
  std::array<LaneState, kLanes> states;
};

std::atomic<Lanes*> all_lanes = nullptr;
std::atomic<u64> doubts = 1;

// A forked child has another ring, and starts afresh.
Lanes& lanes_of(const Ring& ring) {
  Lanes* known = all_lanes;
  if (known != nullptr && known->ring == &ring) return *known;
  auto* fresh = new Lanes{&ring};
  if (all_lanes.compare_exchange_strong(known, fresh)) return *fresh;
  delete fresh;
  return *known;
}

void describe_gpu(Ring& ring, Context& context) {
  enum { kMultiprocessors = 16, kMajor = 75, kMinor = 76 };
  context.device = current_device();
  const auto attribute = [&](int which) {
    int value = 0;
    device_attribute(&value, which, context.device);
    return static_cast<u32>(value);
  };
  context.arch = 10 * attribute(kMajor) + attribute(kMinor);
  context.multiprocessors = attribute(kMultiprocessors);
  device_memory(&context.memory, context.device);
  device_count(&ring.gpus);
}

int map_for_gpu(Page& page, MarkerPage* host) {
  constexpr unsigned kPortableAndMapped = 3;
  constexpr int kAlreadyRegistered = 712;
  u64 address = 0;
  int result = register_memory(host, sizeof *host, kPortableAndMapped);
  if (result == 0 || result == kAlreadyRegistered) result = device_pointer(&address, host, 0U);
  if (result == 0) page.host = host;
  page.address = result == 0 ? address : 0;
  return result;
}

void prepare(Recording& recording, Page& page, size_t index) {
  const OutsideCaptures outside;
  Ring& ring = recording.ring();
  Context& context = ring.contexts.at(index);
  describe_gpu(ring, context);
  int result = 0;
  if (page.host != nullptr) {
    result = map_for_gpu(page, page.host);
  } else {
    // Linux refuses to pin the pages of some file systems. Private memory still tells of a fault that a call
    // reports, though not of SIGKILL.
    MarkerPage* in_file = recording.marker_pages();
    context.page_is_in_file = in_file != nullptr && map_for_gpu(page, in_file + index) == 0;
    if (!context.page_is_in_file) result = map_for_gpu(page, new MarkerPage{});
  }
  if (result != 0 && sticky_error(result) == nullptr) ring.markers_refused = result;
}

// kContexts if there are too many.
size_t find_page(Recording& recording, Lanes& lanes, Handle context) {
  size_t index = 0;
  while (index < kContexts && lanes.pages[index].context != context && lanes.pages[index].context != 0)
    ++index;
  if (index == kContexts) return index;
  Page& page = lanes.pages[index];
  page.context = context;
  if (const u64 now = doubts; std::exchange(page.doubts_settled, now) != now) prepare(recording, page, index);
  return index;
}

volatile u32& marker_of(Lanes& lanes, size_t lane) {
  return lanes.pages.at(lanes.ring->lanes.at(lane).context).host->markers.at(lane);
}

// The stream's own lane, else an unused one, else one whose launches have all finished.
u16 find_lane(Ring& ring, Lanes& lanes, const Key& key, size_t page) {
  for (u16 lane = 0; lane < kLanes; ++lane) {
    if (lanes.states[lane].key == key) return lane;
  }
  for (const bool reuse : {false, true}) {
    for (u16 lane = 0; lane < kLanes; ++lane) {
      LaneState& state = lanes.states[lane];
      if ((state.key.context != 0) != reuse) continue;
      const std::unique_lock lock(state.mutex, std::try_to_lock);
      if (!lock || (reuse && marker_of(lanes, lane) != static_cast<u32>(finished(ring.lanes[lane].last))))
        continue;
      state.key = key;
      ring.lanes[lane] = {.context = static_cast<u32>(page)};
      return lane;
    }
  }
  return kNoLane;
}

}  // namespace

LaneUse::LaneUse(Recording& recording, Handle context, Handle stream)
    : ring_(recording.ring()), stream_(stream) {
  Lanes& lanes = lanes_of(ring_);
  const Key key{context, stream, stream == kPerThreadStream ? pthread_self() : 0};
  u16 lane = kNoLane;
  {
    const std::scoped_lock lock(lanes.mutex);
    const size_t page = find_page(recording, lanes, context);
    if (page == kContexts) return;
    context_ = &ring_.contexts.at(page);
    if (lanes.pages[page].address != 0 && ring_.markers_refused == 0)
      lane = find_lane(ring_, lanes, key, page);
  }
  if (lane == kNoLane) return;
  lock_ = std::unique_lock(lanes.states[lane].mutex);
  if (lanes.states[lane].key == key) lane_ = lane;
}

int LaneUse::mark(u64 value) {
  Lanes& lanes = lanes_of(ring_);
  const u64 address = lanes.pages.at(ring_.lanes[lane_].context).address + lane_ * sizeof(u32);
  DriverFunction& write = write_value.target() != nullptr ? write_value : write_value_v1;
  return write(stream_, address, static_cast<u32>(value), 0U);
}

int LaneUse::mark_start(u64 sequence) {
  if (lane_ == kNoLane) return 0;
  Lane& lane = ring_.lanes[lane_];
  volatile u32& marker = marker_of(lanes_of(ring_), lane_);
  if (lane.last == 0 || sequence - lane.last > kLongestGap) marker = static_cast<u32>(finished(sequence - 1));
  const u64 previous = std::exchange(lane.last, sequence);
  const int result = mark(started(sequence));
  if (result == 0 || sticky_error(result) != nullptr) return result;
  lane.last = previous;
  lane_ = kNoLane;
  // Any other error is this stream's, or comes from a reset that we did not see.
  constexpr int kNotSupported = 801;
  if (result == kNotSupported || result == kNotInitialized) ring_.markers_refused = result;
  doubt_contexts();
  return result;
}

int LaneUse::mark_end(u64 sequence) { return lane_ == kNoLane ? 0 : mark(finished(sequence)); }

void doubt_contexts() { ++doubts; }

void copy_markers(Recording& recording) {
  Ring& ring = recording.ring();
  Lanes& lanes = lanes_of(ring);
  for (size_t lane = 0; lane < kLanes; ++lane) {
    if (ring.lanes[lane].last != 0) ring.lanes[lane].copy = marker_of(lanes, lane);
  }
}

}  // namespace cuwhy::recorder
