#include "virtual_gpu/engine/execution/lane_scheduler.h"

#include <utility>

#include "virtual_gpu/engine/execution/registers.h"

namespace cuwhy::engine {

void LaneScheduler::start(const Program& program, const LaneMask& threads) {
  program_ = &program;
  alive_ = threads;
  after_grid_wait = 0;
  grid_wait_is_signalled = false;
  at_cluster_barrier = {};
  ready.clear();
  gathering.clear();
  yielded.clear();
  for_each_bit(std::exchange(busy_barriers_, 0), [this](u32 number) { barriers_[number] = {}; });
  ready.add(program.routines[0].entry, threads);
}

void LaneScheduler::resume(u32 block, const LaneMask& lanes) {
  const BasicBlock& target = program_->blocks[block];
  // Leaving at once keeps the others on the paths for a block that has not diverged.
  if (target.end == BasicBlock::End::Exit && target.first_op == target.end_op) return retire(lanes);
  ready.add(block, lanes);
}

// PTX ISA, "exit": barriers and warp collectives stop waiting for a thread that has exited.
void LaneScheduler::retire(const LaneMask& lanes) {
  alive_ = alive_.without(lanes);
  if (alive_.empty()) return;
  gathering.move_to(ready);
  for_each_bit(busy_barriers_, [this](u32 number) { release_if_complete(number); });
}

void LaneScheduler::arrive(u32 barrier, u32 expected, const LaneMask& lanes, u32 block,
                           const LaneMask* votes) {
  Barrier& state = barriers_[barrier];
  busy_barriers_ |= 1U << barrier;
  state.arrived |= lanes;
  state.expected = expected;
  state.is_after_grid_wait |= any_after_grid_wait(lanes);
  if (votes != nullptr) {
    state.counts_votes = true;
    state.votes |= lanes.without(lanes.without(*votes));
  }
  if (block != BasicBlock::kNone) state.waiting.add(block, lanes);
  release_if_complete(barrier);
}

// PTX ISA, "bar": arrivals are counted in whole warps.
void LaneScheduler::release_if_complete(u32 number) {
  Barrier& state = barriers_[number];
  const LaneMask missing = alive_.without(state.arrived);
  u32 arrived_threads = 0;
  for (u32 warp = 0; warp < kMostWarps; ++warp) {
    if (state.arrived.warps[warp] != 0 && missing.warps[warp] == 0) arrived_threads += kWarpSize;
  }
  if (!missing.empty() && (state.expected == 0 || arrived_threads < state.expected)) return;
  if (state.counts_votes) {
    const Tally tally{static_cast<u16>(state.votes.count()), static_cast<u16>(state.arrived.count())};
    state.arrived.for_each([&](u32 lane) { tallies_[lane] = tally; });
  }
  if (std::exchange(state.is_after_grid_wait, false)) {
    for (const Group& group : state.waiting.all()) after_grid_wait |= group.lanes.warp_bits();
  }
  state.waiting.move_to(ready);
  state.arrived = state.votes = {};
  state.counts_votes = false;
  busy_barriers_ &= ~(1U << number);
}

Group LaneScheduler::first_blocked() const {
  if (!gathering.empty()) return gathering.earliest();
  for (const Barrier& barrier : barriers_) {
    if (!barrier.waiting.empty()) return barrier.waiting.earliest();
  }
  return {};
}

u64 LaneScheduler::fingerprint() const {
  u64 hash = fold_bytes(0, &alive_, sizeof alive_);
  hash = fold_bytes(hash, &at_cluster_barrier, sizeof at_cluster_barrier);
  const auto fold = [&hash](const GroupQueue& queue) {
    hash = fold_bytes(hash, queue.all().data(), queue.all().size() * sizeof(Group));
  };
  fold(ready);
  fold(gathering);
  for (const Barrier& barrier : barriers_) fold(barrier.waiting);
  return hash;
}

}  // namespace cuwhy::engine
