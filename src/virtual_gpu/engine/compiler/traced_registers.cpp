#include "virtual_gpu/engine/compiler/traced_registers.h"

#include <algorithm>
#include <cstring>

#include "virtual_gpu/engine/instructions/lanewise.h"

namespace cuwhy::engine {
namespace {

template <class LaneValue>
Table tabulate(u32 warps, bool wide, LaneValue value_of) {
  std::vector<u32> words;
  words.reserve(size_t{warps} * kWarpSize * (wide ? 2 : 1));
  for (u32 lane = 0; lane < warps * kWarpSize; ++lane) {
    const u64 value = value_of(lane);
    words.push_back(static_cast<u32>(value));
    if (wide) words.push_back(value >> 32);
  }
  return std::make_shared<const std::vector<u32>>(std::move(words));
}

u64 lane_of(const Table& table, bool wide, size_t lane) {
  return wide ? (*table)[2 * lane] | u64{(*table)[2 * lane + 1]} << 32 : (*table)[lane];
}

bool are_same(const Value& a, const Value& b) {
  const auto* first = std::get_if<Strided>(&a);
  const auto* second = std::get_if<Strided>(&b);
  return first != nullptr && second != nullptr && *first == *second;
}

}  // namespace

Value TracedRegisters::read_actual(Slot slot) {
  const Register& actual = actual_[slot];
  const Affine& value = actual.value;
  const u64 base = actual_.value(slot, 0);
  if (facts_.is_fixed(slot) && actual_.holds_for_launch(slot)) {
    if (actual.shape != kVector) return Strided{{base}, value.per_lane, value.per_warp};
    return tabulate(actual_.warps(), slot.wide, [&](u32 lane) { return actual_.value(slot, lane); });
  }
  scalars_.add(ExpectShape{slot, actual.shape, value});
  if (actual.shape == kVector) return slot;
  return Strided{scalars_.add(ReadBase{slot}, base, facts_.may_vary(slot)), value.per_lane, value.per_warp};
}

Value TracedRegisters::read(Slot slot) {
  auto found = held_.find(slot.index);
  if (found == held_.end()) found = held_.emplace(u32{slot.index}, Held{slot, read_actual(slot)}).first;
  if (auto* strided = std::get_if<Strided>(&found->second.value))
    strided->base = scalars_.refreshed(strided->base);
  return found->second.value;
}

// A register that the block has not written yet holds nothing, even where the text may read it.
bool TracedRegisters::is_needed(Slot slot, std::span<const u32> blocks) {
  if (std::ranges::none_of(blocks, [&](u32 block) { return facts_.live_into(block).has(slot); }))
    return false;
  if (held_.contains(slot.index) || actual_.is_written(slot)) return true;
  scalars_.add(ExpectUnwritten{slot});
  return false;
}

bool TracedRegisters::other_arm_needs(Slot slot) {
  return audience.arm && is_needed(slot, {&audience.arm->others_go_on_at, 1});
}

Table TracedRegisters::table(const Value& value, bool wide) const {
  if (const auto* known = std::get_if<Table>(&value)) return *known;
  const auto* strided = std::get_if<Strided>(&value);
  if (strided == nullptr || !strided->base.known()) return nullptr;
  return tabulate(actual_.warps(), wide, [affine = strided->sample()](u32 lane) { return affine.at(lane); });
}

VectorStep TracedRegisters::copy_of(const Value& value, bool wide, const ActiveLanes& lanes) {
  VectorStep step{.active = lanes,
                  .function = wide ? &lanewise<convert<u64, u64>> : &lanewise<convert<u32, u32>>,
                  .primitive = wide ? Primitive::None : Primitive::Copy};
  const auto* strided = std::get_if<Strided>(&value);
  if (strided == nullptr || strided->uniform() || strided->base.known()) {
    step.inputs = {operand(value, wide, 0)};
    return step;
  }
  step.function = wide ? &lanewise<engine::add<u64>> : &lanewise<engine::add<u32>>;
  step.primitive = wide ? Primitive::None : Primitive::Add;
  step.inputs = {strided->base, table(Strided{{}, strided->per_lane, strided->per_warp}, wide)};
  return step;
}

Operand TracedRegisters::operand(const Value& value, bool wide, u32 position) {
  if (const auto* slot = std::get_if<Slot>(&value)) return *slot;
  if (const auto* strided = std::get_if<Strided>(&value); strided != nullptr && strided->uniform())
    return strided->base;
  if (Table known = table(value, wide)) return known;
  const Slot spare = actual_.spare(kFirstOperand + position, wide);
  add(spare, copy_of(value, wide, audience.active));
  return spare;
}

VectorStep TracedRegisters::choice(const Value& chosen, const Value& otherwise, const Operand& predicate,
                                   bool wide) {
  return {.inputs = {operand(chosen, wide, 0), operand(otherwise, wide, 1), predicate},
          .active = audience.active,
          .function = wide ? &lanewise<select<u64>> : &lanewise<select<u32>>,
          .primitive = wide ? Primitive::None : Primitive::Select};
}

void TracedRegisters::add(Slot output, VectorStep step) {
  step.outputs = {output};
  trace_.vector_steps.push_back(std::move(step));
}

void TracedRegisters::note_in_storage(Slot slot) { held_[slot.index] = {slot, slot, true, true}; }

void TracedRegisters::store_in_all_lanes(Slot slot) {
  const Value value = read(slot);
  if (std::holds_alternative<Slot>(value)) return;
  ActiveLanes all;
  const LaneMask lanes = LaneMask::first(actual_.warps() * kWarpSize);
  all.assign(lanes, lanes, actual_.warps());
  add(slot, copy_of(value, slot.wide, all));
  note_in_storage(slot);
}

void TracedRegisters::write(Slot slot, const Value& value) {
  const auto hold = [&](const Value& held) {
    const bool storage_written = held_.contains(slot.index) && held_[slot.index].storage_written;
    held_[slot.index] = {slot, held, true, storage_written};
  };
  if (!std::holds_alternative<Slot>(value) && !other_arm_needs(slot)) {
    if (!others_need(slot)) return hold(value);
    const Value old = read(slot);
    if (are_same(value, old)) return;
    const Table ours = table(value, slot.wide);
    if (const Table theirs = ours ? table(old, slot.wide) : nullptr) {
      return hold(tabulate(actual_.warps(), slot.wide, [&](u32 lane) {
        return lane_of(audience.active.mask.has(lane) ? ours : theirs, slot.wide, lane);
      }));
    }
  }
  write(slot, copy_of(value, slot.wide, audience.active));
}

void TracedRegisters::write(Slot slot, VectorStep step) {
  if (other_arm_needs(slot)) {
    const Value fresh = actual_.spare(kUnmerged, slot.wide);
    add(std::get<Slot>(fresh), std::move(step));
    const Value old = read(slot);
    const bool when = audience.arm->when;
    step = choice(when ? fresh : old, when ? old : fresh, actual_.spare(kPredicate, false), slot.wide);
  }
  write_in_both_arms(slot, std::move(step));
}

void TracedRegisters::write_in_both_arms(Slot slot, VectorStep step) {
  if (others_need(slot)) {
    store_in_all_lanes(slot);
    if (!audience.active.dense) {
      const Slot fresh = actual_.spare(kUnmerged, slot.wide);
      add(fresh, std::move(step));
      const auto is_active = [this](u32 lane) { return truth(audience.active.mask.has(lane)); };
      step = choice(fresh, slot, tabulate(actual_.warps(), false, is_active), slot.wide);
    }
    step.keeps_other_lanes = true;
  }
  add(slot, std::move(step));
  note_in_storage(slot);
}

bool TracedRegisters::write_exactly(VectorStep step) {
  for (const Slot output : step.outputs) {
    if (other_arm_needs(output)) return false;
    if (others_need(output)) {
      store_in_all_lanes(output);
      step.keeps_other_lanes = true;
    }
    note_in_storage(output);
  }
  trace_.vector_steps.push_back(std::move(step));
  return true;
}

void TracedRegisters::describe(Slot slot, const HighProduct& product) {
  if (!others_need(slot) && !other_arm_needs(slot)) held_.at(slot.index).description = product;
}

std::optional<HighProduct> TracedRegisters::description(Slot slot) const {
  return held_.at(slot.index).description;
}

void TracedRegisters::keep_predicate(Slot predicate) {
  add(actual_.spare(kPredicate, false), copy_of(read(predicate), false, audience.active));
}

void TracedRegisters::hand_over(const SlotSet& live) {
  for (auto& [index, held] : held_) {
    if (!held.written) continue;
    if (!live.has(held.slot)) {
      if (held.storage_written && !held.slot.transient)
        trace_.handovers.push_back({held.slot, Handover::Dead{}});
    } else if (const auto* strided = std::get_if<Strided>(&held.value)) {
      trace_.handovers.push_back({held.slot, *strided});
    } else {
      store_in_all_lanes(held.slot);
      trace_.handovers.push_back({held.slot, Handover::InLanes{}});
    }
  }
}

}  // namespace cuwhy::engine
