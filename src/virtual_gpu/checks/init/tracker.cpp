// The tracker's side that follows registers. tracker_memory.cpp has the side that follows accesses.
#include "virtual_gpu/checks/init/tracker.h"

#include "virtual_gpu/checks/init/propagation.h"
#include "virtual_gpu/checks/kernel_faults.h"

namespace cuwhy::checks {

using engine::Block;
using engine::Effect;
using engine::kWarpSize;
using engine::LaneMask;
using engine::Op;
using engine::Opcode;
using engine::Slot;

u32 ValueTracker::source_for(SharedOrigin origin, u32 position) {
  for (size_t number = sources_.size(); number-- > 0;) {
    if (sources_[number].origin == origin && sources_[number].position == position) return number;
  }
  sources_.push_back({std::move(origin), position});
  return sources_.size() - 1;
}

u32 ValueTracker::computed_from(const Block& block, u32 source) {
  const auto& [origin, position] = sources_[source];
  if (!origin->computed) return source;
  Origin::FirstRead& first = *origin->first_read;
  std::call_once(first.once, [&, read_at = position] {
    first.kernel = block.config().kernel->name;
    first.lines = source_lines(block.program(), read_at);
  });
  return source_for(origin->computed, position);
}

void ValueTracker::report(const Block& block, u32 position, u32 lane, const Taint& taint, Use use) {
  const Source& source = sources_[taint.source];
  const bool from_shuffle = source.origin->kind == Origin::Kind::AbsentLane;
  // The upper lanes of a reduction compare what they got, and their results are dropped.
  if (from_shuffle && use == Use::Branch) return;
  hazards_.add({.kind = from_shuffle ? Hazard::Kind::AbsentLane : Hazard::Kind::Uninitialized,
                .site = {.position = position, .block = block.index(), .thread = lane},
                .other = {.position = source.position},
                .use = use,
                .origin = source.origin,
                .offset = taint.offset == Taint::kNoOffset ? std::nullopt : std::optional(taint.offset)});
}

void ValueTracker::require_defined(const Block& block, Slot slot, u32 position, Use use) {
  if (!registers_.has(slot)) return;
  const u32 lane = registers_.lanes(slot, block.active().mask).lowest();
  if (lane == engine::kMostLanes) return;
  report(block, position, lane, registers_.at(slot, lane), use);
  registers_.define(slot, block.active());
}

void ValueTracker::before_branch(const Block& block, const engine::BasicBlock& from) {
  require_defined(block, from.condition, from.position, Use::Branch);
}

void ValueTracker::write_outputs(const Block& block, const Op& op) {
  for (const Slot output : op.outputs()) registers_.define(output, block.active());
  for (const auto& [output, lane, taint] : pending_) registers_.taint(op.output(output), lane, taint);
  pending_.clear();
}

bool ValueTracker::have_one_cause(const Taint& one, const Taint& other) const {
  const auto first_cause = [this](const Taint& taint) {
    const SharedOrigin& origin = sources_[taint.source].origin;
    return origin->computed ? origin->computed.get() : origin.get();
  };
  return one.bits != 0 && other.bits != 0 && one.offset == other.offset &&
         first_cause(one) == first_cause(other);
}

void ValueTracker::follow_lanewise(const Block& block, const Op& op) {
  LaneMask lanes;
  for (const Slot input : op.inputs()) {
    if (registers_.has(input)) lanes |= registers_.lanes(input, block.active().mask);
  }
  lanes.for_each([&](u32 lane) {
    Operands operands;
    Taint result;
    for (u32 input = 0; input < op.input_count; ++input) {
      const Taint taint = registers_.at(op.input(input), lane);
      operands.values[input] = block.registers.value(op.input(input), lane);
      operands.undefined[input] = taint.bits;
      if (taint.bits != 0) result = taint;
    }
    if (op.opcode == Opcode::Select && operands.undefined[2] == 0) {
      result = registers_.at(op.input(operands.values[2] != 0 ? 0 : 1), lane);
    }
    // A scan finds the sum before a thread by taking the thread's own value out of the sum that holds it.
    if (op.opcode == Opcode::Subtract &&
        have_one_cause(registers_.at(op.input(0), lane), registers_.at(op.input(1), lane)))
      return;
    result.bits = undefined_result(op, operands);
    if (result.bits == 0) return;
    if (is_arithmetic(op)) result.source = computed_from(block, result.source);
    pending_.push_back({0, lane, result});
  });
}

void ValueTracker::follow_shuffle(Block& block, const Op& op) {
  static const auto* const absent = new SharedOrigin(new Origin{.kind = Origin::Kind::AbsentLane});
  const engine::ActiveLanes& active = block.active();
  const Slot members = block.current().members;
  const LaneMask& present =
      block.crossing.pending.has(active.first_lane()) ? block.crossing.met : active.mask;
  const bool has_members =
      counted_.absent_lanes && block.current().gather == engine::BasicBlock::Gather::Exchange;
  const bool all_take_part =
      !has_members || (active.dense && block.registers[members].shape == engine::kUniform &&
                       block.registers.value(members, 0) == engine::kFullWarp);
  if (all_take_part && registers_.empty()) return;
  const u32 position = site_of(block, op, 0).position;
  if (!all_take_part || registers_.has(op.input(0)) || registers_.has(op.input(1))) {
    active.for_each([&](u32 lane) {
      const u32 bit = block.registers.value(op.input(1), lane) % kWarpSize;
      Taint taint = registers_.at(op.input(1), lane);
      if (taint.bits != 0) {
        taint.bits = ~0U;
      } else if (all_take_part ||
                 ((present.warps[lane / kWarpSize] & block.registers.value(members, lane)) >> bit & 1) != 0) {
        taint = registers_.at(op.input(0), lane / kWarpSize * kWarpSize + bit);
      } else {
        taint = {.bits = ~0U, .source = source_for(*absent, position)};
      }
      if (taint.bits != 0) pending_.push_back({0, lane, taint});
    });
  }
  write_outputs(block, op);
}

// A ballot's bits are each one lane's; a fold mixes all its members.
void ValueTracker::follow_vote(const Block& block, const Op& op) {
  const LaneMask undefined = registers_.lanes(op.input(0), block.active().mask);
  block.active().for_each([&](u32 lane) {
    u32 voters = undefined.warps[lane / kWarpSize];
    if (op.effect == Effect::Fold) voters &= block.registers.value(op.input(1), lane);
    if (voters == 0) return;
    Taint taint = registers_.at(op.input(0), lane / kWarpSize * kWarpSize + std::countr_zero(voters));
    taint.bits = op.effect == Effect::Fold ? ~0U : voters;
    pending_.push_back({0, lane, taint});
  });
}

void ValueTracker::follow(Block& block, const Op& op) {
  if (op.effect == Effect::Return) {
    // After a recursion, the registers get back values that were saved without their state.
    const Block::CallFrame& frame = block.call_stacks[block.active().first_lane()].back();
    if (frame.saved_registers.empty()) return;
    for (const Slot slot : block.program().routines[frame.routine].registers)
      registers_.define(slot, block.active());
    return;
  }
  const std::span slots(op.slots, op.output_count + op.input_count);
  if (std::none_of(slots.begin(), slots.end(), [this](Slot slot) { return registers_.has(slot); })) return;

  const u32 position = site_of(block, op, 0).position;
  if (op.size != 0) require_defined(block, op.input(0), position, Use::Address);
  if (op.is_lanewise()) {
    follow_lanewise(block, op);
  } else if (op.effect == Effect::Ballot || op.effect == Effect::Fold) {
    follow_vote(block, op);
  } else if (op.effect == Effect::AsyncCopy) {
    require_defined(block, op.input(1), position, Use::Address);
  } else if (op.opcode == Opcode::Atomic) {
    atomic_operands_.resize(engine::kMostLanes);
    block.active().for_each([&](u32 lane) {
      atomic_operands_[lane] = {registers_.at(op.input(1), lane), registers_.at(op.inputs().back(), lane)};
    });
  } else if (op.opcode == Opcode::Other && op.effect != Effect::Matrix) {
    for (const Slot input : op.inputs()) require_defined(block, input, position, Use::Operand);
  }
  write_outputs(block, op);
}

}  // namespace cuwhy::checks
