#include "preload/recorder/guard/allocator.h"

#include <algorithm>
#include <shared_mutex>

#include "preload/recorder/faults.h"
#include "preload/recorder/guard/gaps.h"
#include "preload/recorder/guard/sweep.h"
#include "preload/recorder/own_kernels.h"
#include "preload/recorder/per_process.h"
#include "preload/recorder/settings.h"
#include "preload/recorder/sites.h"

namespace cuwhy::recorder {
namespace {

constinit DriverFunction create_stream("cuStreamCreate");
constinit DriverFunction stream_context("cuStreamGetCtx");
constinit DriverFunction retain_primary("cuDevicePrimaryCtxRetain");
constinit DriverFunction release_primary("cuDevicePrimaryCtxRelease_v2");
constinit DriverFunction default_pool("cuDeviceGetDefaultMemPool");
constinit DriverFunction current_pool("cuDeviceGetMemPool");
constinit DriverFunction synchronize_context("cuCtxSynchronize");

constexpr u64 kDefaultShare = 8;  // Of the GPU's memory.
constexpr u64 kLargest = u64{1} << 40;
// Giving slots back waits for the GPU. So over the budget, all but one in this many new sizes go unguarded.
constexpr u64 kMissesForARefill = 64;
constexpr int kOutOfMemory = 2;

struct Guard {
  std::mutex mutex;
  std::array<std::atomic<GuardedContext*>, kContexts> contexts{};
  std::shared_mutex waits;  // A capture begins only between them.
  std::atomic<int> open_captures = 0;
};

Recording* guarded_recording() { return settings().guard_budget ? Recording::get() : nullptr; }

GuardedContext* start_guarding(Recording& recording, KnownContext& known) {
  auto& guard = per_process<Guard>(recording);
  const std::scoped_lock lock(guard.mutex);
  if (GuardedContext* started = guarded_context(recording, known)) return started;
  watch_exit();
  const Context& gpu = recording.ring().contexts.at(known.index);
  const u64 chosen = settings().guard_budget.value_or(0);
  auto context =
      std::make_unique<GuardedContext>(known, gpu.device, chosen != 0 ? chosen : gpu.memory / kDefaultShare);
  constexpr unsigned kNonBlocking = 1;
  if (create_stream(&context->own_stream, kNonBlocking) != 0) return nullptr;
  if (settings().maps_guard_pages) {
    const auto [granule, refusal] = page_granule(gpu.device);
    context->granule = granule;
    recording.ring().guard.pages_refused = refusal;
  }
  return guard.contexts.at(known.index) = context.release();
}

GuardedContext* current_guarded_context(Recording& recording, bool start) {
  const Handle handle = current_context();
  KnownContext* known = handle != 0 ? known_context(recording, handle) : nullptr;
  if (known == nullptr) return nullptr;
  GuardedContext* context = guarded_context(recording, *known);
  return context == nullptr && start ? start_guarding(recording, *known) : context;
}

// Launches on other GPUs check the zones of their arguments too.
void wait_for_peers(Recording& recording, std::span<const SharedSlot> slots) {
  u32 peers = 0;
  for (const SharedSlot& slot : slots) peers |= slot->given_to_peers;
  for (const KnownContext& peer : known_contexts(recording)) {
    if (peer.handle == 0 || (peers >> peer.index & 1) == 0 || !is_surely_alive(peer)) continue;
    if (const InContext current(peer.handle); current) noticed("a free", synchronize_context());
  }
}

// What there is room for, if anything.
std::optional<SlotMemory> plan_within_budget(Recording& recording, GuardedContext& context, u64 size) {
  Heap& heap = context.heap;
  std::unique_lock lock(heap.mutex);
  SlotMemory planned = plan_slot(size, context.granule);
  if (!heap.can_afford_pages(planned)) planned = plan_slot(size, 0);
  const u64 excess = heap.excess_with(planned);
  if (excess == 0) return planned;
  // A large one cannot go unguarded beside all that we hold.
  if (size < context.budget / kMissesForARefill && context.misses++ % kMissesForARefill != 0)
    return std::nullopt;
  lock.unlock();
  unmap_retired(recording, context,
                [&](Heap& books) { return books.retire_oldest(excess + context.budget / 4); });
  lock.lock();
  return heap.excess_with(planned) == 0 ? std::optional(planned) : std::nullopt;
}

SharedSlot new_slot(Recording& recording, GuardedContext& context, u64 size, bool from_pool) {
  std::optional<SlotMemory> memory = plan_within_budget(recording, context, size);
  if (!memory) return nullptr;
  const OutsideCaptures outside;
  int result = map_slot(*memory, context.device, context.own_stream, from_pool);
  if (result == kOutOfMemory) {
    unmap_retired(recording, context, [](Heap& heap) { return heap.retire_oldest(~u64{0}); });
    result = map_slot(*memory, context.device, context.own_stream, from_pool);
  }
  if (result != 0 && result != kOutOfMemory && sticky_error(result) == nullptr && memory->granule != 0) {
    recording.ring().guard.pages_refused = result;
    context.granule = 0;
    memory = plan_slot(size, 0);
    result = map_slot(*memory, context.device, context.own_stream, from_pool);
  }
  if (noticed("an allocation", result) != 0) return nullptr;
  const std::scoped_lock lock(context.heap.mutex);
  return context.heap.add(*memory);
}

SharedSlot take_slot(Recording& recording, GuardedContext& context, u64 size, Handle stream) {
  const auto reuse = [&](bool aged) {
    const std::scoped_lock lock(context.heap.mutex);
    return stream != 0 ? context.heap.reuse(key_of(context.known.handle, stream), size, aged) : nullptr;
  };
  const auto has_room = [&] {
    const std::scoped_lock lock(context.heap.mutex);
    const SlotMemory planned = plan_slot(size, context.granule);
    return context.heap.excess_with(planned) == 0 && context.heap.can_afford_pages(planned);
  };
  SharedSlot slot = reuse(true);
  // Where memory is short, a short quarantine is better than a slot without pages, or none.
  if (!slot && !has_room()) slot = reuse(false);
  if (!slot) slot = new_slot(recording, context, size, stream != 0);
  return slot ? slot : reuse(false);
}

}  // namespace

GuardedContext* guarded_context(Recording& recording, const KnownContext& context) {
  GuardedContext* guarded = per_process<Guard>(recording).contexts.at(context.index);
  return guarded != nullptr && guarded->generation == context.generation ? guarded : nullptr;
}

std::vector<GuardedContext*> guarded_contexts(Recording& recording) {
  std::vector<GuardedContext*> contexts;
  for (const KnownContext& each : known_contexts(recording)) {
    if (each.handle == 0) break;
    if (GuardedContext* context = guarded_context(recording, each)) contexts.push_back(context);
  }
  return contexts;
}

std::pair<GuardedContext*, SharedSlot> slot_near(Recording& recording, u64 address) {
  for (GuardedContext* context : guarded_contexts(recording)) {
    const std::scoped_lock lock(context->heap.mutex);
    if (SharedSlot slot = context->heap.near(address)) return {context, slot};
  }
  return {};
}

int unmap_retired(Recording& recording, GuardedContext& context,
                  const std::function<std::vector<SharedSlot>(Heap&)>& retire) {
  auto& guard = per_process<Guard>(recording);
  const std::shared_lock no_capture_begins(guard.waits);
  if (guard.open_captures > 0) return 0;
  // Other threads go on meanwhile: the work that we wait for may need their launches.
  std::unique_lock lock(context.heap.mutex);
  const std::vector<SharedSlot> retired = retire(context.heap);
  lock.unlock();
  if (retired.empty()) return 0;
  wait_for_peers(recording, retired);
  const InContext current(context.known.handle);
  if (!current) return 0;
  int result = synchronize_context();
  if (result == 0) sweep(recording, context, retired);
  if (Witness* witness = witness_of(recording, context.known.index)) {
    for (const SharedSlot& slot : retired) witness->is_unmapped.at(slot->graph_number) = 1;
    // For the sweep, and for a graph that another thread has replayed and that checks one of them.
    result = synchronize_context();
  }
  for (const SharedSlot& slot : retired) unmap_slot(slot->memory);
  lock.lock();
  for (const SharedSlot& slot : context.heap.bury(retired)) forget_slot(slot->memory);
  return result;
}

u64 guarded_allocation(u64 size, Handle stream) noexcept try {
  Recording* recording = guarded_recording();
  if (recording == nullptr || recording->is_frozen() || size == 0 || size > kLargest) return 0;
  GuardTally& tally = recording->ring().guard;
  const CaptureState capture = stream != 0 ? capture_state(stream) : CaptureState::None;
  if (capture == CaptureState::Active) count(tally.in_graphs);
  if (capture != CaptureState::None) return 0;
  if (Handle own = 0;
      stream > kPerThreadStream && stream_context(stream, &own) == 0 && own != current_context())
    return 0;
  GuardedContext* context = current_guarded_context(*recording, true);
  const SharedSlot slot = context != nullptr ? take_slot(*recording, *context, size, stream) : nullptr;
  count(!slot ? tally.over_budget : slot->memory.granule != 0 ? tally.with_pages : tally.with_zones_only);
  if (!slot) return 0;
  const Text site = host_site(*recording);
  const std::scoped_lock lock(context->heap.mutex);
  slot->allocated = site;
  return slot->memory.address;
} catch (const std::exception&) {
  return 0;
}

std::optional<int> guarded_free(u64 address, Handle stream) noexcept try {
  Recording* recording = settings().guard_budget ? Recording::if_started() : nullptr;
  if (recording == nullptr) return std::nullopt;
  const auto found = slot_near(*recording, address);
  GuardedContext* context = found.first;
  const SharedSlot& slot = found.second;
  if (!slot || slot->memory.address != address) return std::nullopt;
  // A free that is captured comes at each replay's end, so the graph keeps the slot.
  if (stream != 0 && capture_state(stream) == CaptureState::Active) return 0;
  const Text site = host_site(*recording);
  {
    const std::scoped_lock lock(context->heap.mutex);
    if (slot->state != Slot::State::Live) return std::nullopt;
    context->heap.free(slot, site,
                       stream != 0 ? std::optional(key_of(current_context(), stream)) : std::nullopt);
  }
  if (stream != 0) return 0;
  // cudaFree waits for the GPU too.
  return after_wait("a free", unmap_retired(*recording, *context, [&](Heap& heap) {
                      return heap.retire(slot) ? std::vector{slot} : std::vector<SharedSlot>();
                    }));
} catch (const std::exception&) {
  return std::nullopt;
}

void free_slots_before_reset() noexcept try {
  Recording* recording = guarded_recording();
  GuardedContext* context = recording != nullptr ? current_guarded_context(*recording, false) : nullptr;
  Handle primary = 0;
  if (context == nullptr || retain_primary(&primary, context->device) != 0) return;
  release_primary(context->device);
  if (primary != context->known.handle) return;
  const Text site = host_site(*recording);
  unmap_retired(*recording, *context, [site](Heap& heap) {
    while (!heap.live().empty()) heap.free(SharedSlot(heap.live().front()), site, std::nullopt);
    return heap.retire_oldest(~u64{0});
  });
} catch (const std::exception&) {
  return;
}

void give_back_freed_slots() noexcept try {
  Recording* recording = guarded_recording();
  if (GuardedContext* context = recording != nullptr ? current_guarded_context(*recording, false) : nullptr)
    unmap_retired(*recording, *context, [](Heap& heap) { return heap.retire_oldest(~u64{0}); });
} catch (const std::exception&) {
  return;
}

bool refuses_to_share(u64 address) noexcept try {
  Recording* recording = guarded_recording();
  if (recording == nullptr || !slot_near(*recording, address).second) return false;
  count(recording->ring().guard.shares_refused);
  return true;
} catch (const std::exception&) {
  return false;
}

std::optional<Extent> guarded_extent(u64 pointer) noexcept try {
  Recording* recording = settings().guard_budget ? Recording::if_started() : nullptr;
  if (recording == nullptr) return std::nullopt;
  const auto [context, slot] = slot_near(*recording, pointer);
  if (!slot) return std::nullopt;
  const std::scoped_lock lock(context->heap.mutex);
  return Extent{slot->memory.address, slot->memory.size, slot->state != Slot::State::Live};
} catch (const std::exception&) {
  return std::nullopt;
}

bool is_usual_pool(Handle pool) noexcept {
  // One that the program made may be shared with other processes.
  Handle standard = 0;
  Handle current = 0;
  const int device = settings().guard_budget ? current_device() : -1;
  return device >= 0 && default_pool(&standard, device) == 0 && pool == standard &&
         current_pool(&current, device) == 0 && pool == current;
}

std::pair<u64, u64> guarded_bytes() noexcept try {
  Recording* recording = guarded_recording();
  GuardedContext* context = recording != nullptr ? current_guarded_context(*recording, false) : nullptr;
  if (context == nullptr) return {};
  const std::scoped_lock lock(context->heap.mutex);
  return {context->heap.live_bytes(), context->heap.peak_bytes()};
} catch (const std::exception&) {
  return {};
}

void note_capture_begins() noexcept {
  Recording* recording = guarded_recording();
  if (recording == nullptr) return;
  auto& guard = per_process<Guard>(*recording);
  const std::scoped_lock lock(guard.waits);
  ++guard.open_captures;
}

void note_capture_ended() noexcept {
  if (Recording* recording = guarded_recording(); recording != nullptr && is_any_capture_open())
    --per_process<Guard>(*recording).open_captures;
}

bool is_any_capture_open() noexcept {
  Recording* recording = guarded_recording();
  return recording != nullptr && per_process<Guard>(*recording).open_captures > 0;
}

}  // namespace cuwhy::recorder
