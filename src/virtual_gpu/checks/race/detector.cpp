#include "virtual_gpu/checks/race/detector.h"

#include "virtual_gpu/checks/kernel_access.h"
#include "virtual_gpu/checks/runs.h"
#include "virtual_gpu/engine/windows.h"

namespace cuwhy::checks {
namespace {

using engine::AccessKind;
using engine::Block;
using engine::Effect;
using engine::kWarpSize;
using engine::MemoryAccess;
using engine::Op;
using engine::Opcode;

template <class Visit>
void for_each_warp(const Block& block, Visit visit) {
  for (u32 warp = block.active().first_warp; warp < block.active().end_warp; ++warp) {
    if (block.active().mask.warps[warp] != 0) visit(warp);
  }
}

// Order passes between the blocks of a cluster as it does through global memory. This is the place that
// stands for a shared address.
u64 place_in_cluster(const Block& block, u64 address) {
  const u64 field =
      block.memory.is_remote(address) ? engine::shared_array_at(address) / engine::kArraysOfRank : 0;
  const u64 owner =
      field == 0 ? block.index() : engine::block_of_rank(block.config(), block.index(), field - 1);
  return u64{1} << 63 | owner << 32 | static_cast<u32>(address - field * engine::kRankPitch);
}

u64 place_of_cluster_barrier(const Block& block) {
  return u64{1} << 63 | engine::block_of_rank(block.config(), block.index(), 0) << 32;
}

engine::Ordering in_cluster(const Block& block, engine::Ordering ordering) {
  if (block.memory.cluster) ordering.block_scope = false;
  return ordering;
}

// nvcc gives every atomic a result. One that nothing reads tells its thread nothing.
bool result_is_used(const Block& block, const Op& op) {
  const engine::Slot result = op.output();
  if (!result.transient || op.opcode != Opcode::Atomic) return true;
  const auto is_result = [result](engine::Slot slot) { return slot.index == result.index; };
  const Op* const end = block.program().ops.data() + block.current().end_op;
  for (const Op* later = &op + 1; later != end; ++later) {
    if (std::ranges::any_of(later->inputs(), is_result)) return true;
    if (std::ranges::any_of(later->outputs(), is_result)) return false;
  }
  return is_result(block.current().condition);
}

}  // namespace

void RaceDetector::start_launch(const Block& block, RaceState& launch) {
  launch_ = &launch;
  worker_ = &launch.add_worker();
  format_ = launch.format;
  allocations_ = {};
  first_shared_lines_.clear();
  size_t lines = 0;
  for (const engine::Array& array : block.program().shared_arrays) {
    first_shared_lines_.push_back(lines);
    lines += shared_size(block.config(), array) / Line::kBytes + 1;
  }
  shared_lines_.assign(lines, {});
  store_numbers_.resize(std::max(store_numbers_.size(), block.program().ops.size()));
}

void RaceDetector::start_block(const Block& block) {
  order_.start_block(block.index(), block.registers.warps(), launch_->releases);
  barriers_.start_block();
  shared_since_ = ~0U;
  access_is_open_ = is_catching_up_ = false;
  clashes_.clear();
  polls_.clear();
  observations_.clear();
  stores_.clear();
  unfinished_.start_block();
  unfenced_.fence();
  mbarrier_waits_.clear();
  triton_loads_.clear();
}

void RaceDetector::synchronize(const Block& block, const Op& op) {
  switch (op.effect) {
    case Effect::Fence:
      return for_each_warp(block, [&](u32 warp) { order_.fence(warp, op.ordering.block_scope); });
    case Effect::ProxyFence:
      return unfenced_.fence();
    case Effect::ClusterArrival:
      return for_each_warp(
          block, [&](u32 warp) { order_.write(warp, place_of_cluster_barrier(block), {.releases = true}); });
    case Effect::ClusterWait:
      return for_each_warp(
          block, [&](u32 warp) { order_.read(warp, place_of_cluster_barrier(block), {.acquires = true}); });
    case Effect::Commit:
      return unfinished_.commit(block, op.ordering.queue);
    case Effect::Await:
      return unfinished_.await(block, op, order_.stamp(block.active()));
    case Effect::AwaitAtMbarrier:
      return unfinished_.await_at_mbarrier(block, op);
    case Effect::Return:
      return;
    default:
      barriers_.arrive(block, op);
  }
}

bool RaceDetector::find_history(const MemoryAccess& access) {
  const engine::Region& region = access.region;
  if (engine::is_in_window(region.address)) {
    if (engine::shared_array_at(region.address) >= first_shared_lines_.size()) {
      launch_->reached_other_blocks = true;
      return false;
    }
    if (std::exchange(shared_since_, order_.block_until()) != order_.block_until()) {
      if (++shared_epoch_ == 0) shared_lines_.assign(shared_lines_.size(), {});
      shared_cells_.reuse();
      worker_->patterns.start_at_barrier();
    }
    current_.lines = &shared_lines_[first_shared_lines_[engine::shared_array_at(region.address)]];
    current_.arena = &shared_cells_;
    current_.epoch = shared_epoch_;
    return true;
  }
  Known& known = allocations_[scramble(region.address) % allocations_.size()];
  if (known.address != region.address)
    known = {region.address, &launch_->allocation(region.address, region.size)};
  current_.lines = known.allocation->lines;
  if (current_.lines == nullptr && access.kind != AccessKind::Read) {
    current_.lines = launch_->follow(*known.allocation, region.size);
  }
  current_.arena = &worker_->cells;
  current_.epoch = launch_->epoch;
  return current_.lines != nullptr;
}

void RaceDetector::note_store(const Op& op) {
  const u32 op_number = current_.block->program().number_of(op);
  u32& number = store_numbers_[op_number];
  if (number >= stores_.size() || stores_[number].first != op_number) {
    number = stores_.size();
    stores_.emplace_back(op_number, current_.block->active().mask);
  } else {
    stores_[number].second |= current_.block->active().mask;
  }
}

void RaceDetector::note_triton_load(const MemoryAccess& access) {
  if (std::exchange(triton_loads_since_, order_.block_until()) != order_.block_until()) triton_loads_.clear();
  const u32 op = format_.op(current_.stamp);
  const auto note = [&](u32 lane) {
    triton_loads_.add(op, lane / kWarpSize, access.region.address + access.offset(lane));
  };
  for_each_lane(*current_.block, access, note);
}

// A release must be there before its write can be seen, and a read learns only of what it has seen.
[[gnu::flatten]] void RaceDetector::note_strong(const MemoryAccess& access) {
  const Block& block = *current_.block;
  const Op& op = *current_.op;
  const bool releases = access.kind != AccessKind::Read && (op.ordering.releases || order_.has_fenced());
  // Of an mbarrier's steps, the waits learn, and the arrivals only release.
  const bool observes =
      op.opcode == Opcode::Other ? !op.ordering.releases : op.polls && result_is_used(block, op);
  if (!releases && !observes) return;
  if (observes) observations_.resize(kObservations);
  // In shared memory, no release can come between here and the read.
  const bool may_learn = observes && (releases || order_.may_learn() || block.memory.cluster ||
                                      !engine::is_in_window(access.region.address));
  std::pair<u32, u64> last;
  const auto note = [&](u32 lane) {
    std::pair place{lane / kWarpSize, access.region.address + access.offset(lane)};
    if (observes) observation_of(place.second) = {place.second, current_.stamp + lane};
    if (std::exchange(last, place) == place) return;
    if (op.opcode == Opcode::Other && op.ordering.acquires) mbarrier_waits_.emplace_back(lane, place.second);
    if (block.memory.cluster && engine::is_in_window(place.second))
      place.second = place_in_cluster(block, place.second);
    if (releases) order_.write(place.first, place.second, in_cluster(block, op.ordering));
    if (may_learn) polls_.push_back(place);
  };
  for_each_lane(block, access, note);
}

void RaceDetector::accessing(const Block& block, const Op& op, const MemoryAccess& access) {
  const bool global = !engine::is_in_window(access.region.address);
  if (!global && engine::window_of(access.region.address) != engine::kSharedWindow) return;
  const bool has_history = find_history(access);
  if (!has_history && !op.ordering.strong) return;
  const u32 time = order_.stamp(block.active());
  if (time > format_.latest_time()) {
    launch_->ran_out_of_time = true;
    return;
  }
  current_.block = &block;
  current_.op = &op;
  current_.stamp = format_.pack(block.index(), block.program().number_of(op), time) |
                   (access.kind != AccessKind::Read ? kWrites : 0) | (op.ordering.strong ? kStrong : 0) |
                   (op.ordering.is_volatile ? kVolatile : 0);
  current_.horizon = format_.pack(0, 0, order_.block_until());
  access_is_open_ = true;
  if (op.opcode == Opcode::Store) {
    note_store(op);
    if (global) worker_->store.store(++stores_begun_, std::memory_order_release);
  }
  if (has_history && launch_->has_narrow_accesses && engine::is_word_swap(op)) {
    enter_swapped_bytes(access, global);
  } else if (has_history) {
    enter(access, global);
  }
  if (has_history && !global && launch_->has_async_proxy) check_fenced(access);
  if (has_history && !global && (unfinished_.any() || op.ordering.queue != engine::Queue::None))
    check_unfinished(access);
  if (has_history && global && launch_->is_triton && op.opcode == Opcode::Load) note_triton_load(access);
  if (!clashes_.empty()) settle_clashes();
  if (op.ordering.strong) note_strong(access);
}

// Four warps make one product, so whoever comes after one of them comes after what all have read.
void RaceDetector::meet_in_warpgroups(const Block& block) {
  constexpr u32 kWarpsInGroup = 4;
  std::array<View, engine::kMostWarps / kWarpsInGroup> views;
  for_each_warp(block, [&](u32 warp) {
    views[warp / kWarpsInGroup] = join(views[warp / kWarpsInGroup], order_.view_of(warp));
  });
  for_each_warp(block, [&](u32 warp) { order_.learn(warp, views[warp / kWarpsInGroup]); });
}

void RaceDetector::finish_access(const Block& block, const Op& op) {
  access_is_open_ = false;
  worker_->store.store(RaceState::Worker::kIdle, std::memory_order_release);
  if (!polls_.empty() && order_.may_learn()) {
    for (const auto& [warp, address] : polls_) order_.read(warp, address, in_cluster(block, op.ordering));
  }
  polls_.clear();
  if (!mbarrier_waits_.empty()) note_passed_mbarriers(block, op);
  if (op.ordering.queue == engine::Queue::Products) meet_in_warpgroups(block);
  // The warp moves a fragment as one, whichever lane gave the address.
  if (op.effect == Effect::Matrix) {
    for_each_warp(block, [&](u32 warp) { order_.meet_in_warp(warp, engine::kFullWarp, engine::kFullWarp); });
  }
}

}  // namespace cuwhy::checks
