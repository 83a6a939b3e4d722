// PTX ISA, "bar", "barrier", "bar.warp.sync" and "barrier.cluster".
#include "virtual_gpu/engine/instructions/barrier.h"

#include "virtual_gpu/engine/execution/block.h"
#include "virtual_gpu/engine/instructions/families.h"
#include "virtual_gpu/engine/instructions/lanewise.h"

namespace cuwhy::engine {
namespace {

enum Tally : u8 { kCount, kAll, kAny };

// Inputs: the barrier, the number of threads or 0, and a vote. Warps may name different barriers.
void arrive(Block& block, const Op& op) {
  Registers& registers = block.registers;
  const auto barrier_of = [&](u32 lane) {
    return registers.value(op.input(0), lane) % LaneScheduler::kBarriers;
  };
  const bool one_barrier = registers[op.input(0)].shape == kUniform;
  if (op.detail == kWaits && block.active().everyone && one_barrier &&
      block.lanes.barrier_idle(barrier_of(0)) && !block.lanes.differ_in_grid_wait())
    return;

  const LaneMask votes = op.detail == kVotes ? registers.where(op.input(2)) : LaneMask{};
  for (LaneMask rest = block.active().mask; !rest.empty();) {
    const u32 first = rest.lowest();
    LaneMask same = rest;
    if (!one_barrier) {
      same = {};
      rest.for_each([&](u32 lane) {
        if (barrier_of(lane) == barrier_of(first)) same.add(lane);
      });
    }
    block.lanes.arrive(barrier_of(first), registers.value(op.input(1), first), same,
                       op.detail == kGoesOn ? BasicBlock::kNone : block.current().next,
                       op.detail == kVotes ? &votes : nullptr);
    rest = rest.without(same);
  }
  if (op.detail != kGoesOn) block.continue_with({});
}

void read_tally(Block& block, const Op& op) {
  u32* results = block.registers.lanes_to_write<u32>(op.output());
  block.active().for_each([&](u32 lane) {
    const auto [votes, voters] = block.lanes.tally(lane);
    results[lane] = op.detail == kCount ? votes : truth(op.detail == kAll ? votes == voters : votes != 0);
  });
}

// Threads that have exited count as arrived, so a phase may end at any time.
void end_phase_if_complete(Block& block) {
  Block* const alone = &block;
  const auto members =
      block.memory.cluster ? std::span<Block* const>(*block.memory.cluster) : std::span(&alone, 1);
  for (const Block* member : members) {
    if (member != nullptr && !member->lanes.alive().without(member->lanes.at_cluster_barrier).empty()) return;
  }
  for (Block* member : members) {
    if (member != nullptr) member->lanes.at_cluster_barrier = {};
  }
  block.note_progress(false);
}

void arrive_in_cluster(Block& block, const Op& /*op*/) {
  block.lanes.at_cluster_barrier |= block.active().mask;
  block.lanes.grid_wait_is_signalled |= block.lanes.any_after_grid_wait(block.active().mask);
  end_phase_if_complete(block);
  block.note_progress(false);
}

void poll_cluster(Block& block, const Op& op) {
  end_phase_if_complete(block);
  u32* waits = block.registers.lanes_to_write<u32>(op.output());
  block.active().for_each([&](u32 lane) { waits[lane] = truth(block.lanes.at_cluster_barrier.has(lane)); });
  block.note_poll();
}

void lower_cluster_barrier(Builder& builder) {
  take_ordering(builder.modifiers);
  if (builder.modifiers.take_choice({"arrive", "wait"}) == 0) {
    builder.emit(arrive_in_cluster, {}, {}).effect = Effect::ClusterArrival;
    return;
  }
  const u32 again = builder.ir.new_block();
  builder.continue_in(again);
  const Slot waits = builder.temporary(Type::Pred);
  builder.emit(poll_cluster, {waits}, {}).effect = Effect::ClusterWait;
  builder.branch(waits, true, again);
}

// `bar` is the aligned form of `barrier`.
template <bool Aligned>
void lower_barrier(Builder& builder) {
  Modifiers& modifiers = builder.modifiers;
  const bool aligned = modifiers.take("aligned") || Aligned;
  modifiers.ignore({"cta"});
  if (modifiers.take("cluster")) return lower_cluster_barrier(builder);
  if (modifiers.take("warp")) {
    require(modifiers.take("sync"));
    return builder.gather(builder.input(0, Type::B32), BasicBlock::Gather::SyncWarp);
  }
  const u32 arrival = modifiers.take_choice({"sync", "arrive", "red"});
  const size_t first = arrival == kVotes ? 1 : 0;
  const bool has_count = builder.operand_count() > (arrival == kVotes ? 3U : 1U);
  Op& op =
      builder.emit(arrive, {},
                   {builder.input(first, Type::U32), has_count ? builder.input(first + 1, Type::U32) : Slot{},
                    arrival == kVotes ? builder.input(builder.operand_count() - 1, Type::Pred) : Slot{}});
  op.detail = arrival;
  op.effect = arrival == kGoesOn ? Effect::Arrival : aligned ? Effect::AlignedBarrier : Effect::Barrier;
  builder.end_block(BasicBlock::End::Handled);
  if (arrival != kVotes) return;
  const Slot result = builder.temporary(Type::U32);
  builder.emit(read_tally, {result}, {}).detail = modifiers.take_choice({"popc", "and", "or"});
  builder.define(result, modifiers.take_type());
}

constexpr InstructionRow kRows[] = {{"bar", lower_barrier<true>}, {"barrier", lower_barrier<false>}};

}  // namespace

Family barrier_instructions() { return kRows; }

}  // namespace cuwhy::engine
