#include "virtual_gpu/engine/compiler/register_facts.h"

#include <algorithm>

namespace cuwhy::engine {

bool RegisterFacts::are_affordable(const Program& program) {
  constexpr u64 kMostBits = u64{1} << 27;
  return program.blocks.size() * program.register_count <= kMostBits;
}

RegisterFacts::RegisterFacts(const Program& program, size_t routine)
    : program_(program),
      live_into_(program.blocks.size(), SlotSet(program.register_count)),
      fixed_(program.register_count),
      varying_(program.register_count) {
  find_live(program.routines[routine]);
  find_fixed();
  find_varying();
}

SlotSet RegisterFacts::live_at(Place place) const {
  const BasicBlock& code = program_.blocks[place.block];
  SlotSet live(program_.register_count);
  for_each_edge(program_, place.block, [&](u32 target) { live |= live_into_[target]; });
  live.add(code.condition);
  for (u32 number = code.end_op; number-- > place.op;) {
    for (const Slot output : program_.ops[number].outputs()) live.remove(output);
    for (const Slot input : program_.ops[number].inputs()) live.add(input);
  }
  return live;
}

void RegisterFacts::find_live(const Routine& routine) {
  for (bool changed = true; changed;) {
    changed = false;
    for (u32 block = routine.end; block-- > routine.entry;) {
      SlotSet live = live_at({block, program_.blocks[block].first_op});
      live.add(program_.blocks[block].members);
      changed |= live != live_into_[block];
      live_into_[block] = std::move(live);
    }
  }
}

void RegisterFacts::find_fixed() {
  using enum Preset::Kind;
  fixed_.add({});
  for (const auto& [kind, type, value, slot] : program_.presets) {
    if (kind == Constant || kind == ThreadIndex || kind == BlockSize || kind == Lane || kind == Warp)
      fixed_.add(slot);
  }
  for (const Op& op : program_.ops) {
    if (op.invariant && op.is_lanewise() &&
        std::ranges::all_of(op.inputs(), [this](Slot input) { return fixed_.has(input); })) {
      fixed_.add(op.output());
    }
  }
}

// A transient slot holds one value after another, each only within its basic block.
void RegisterFacts::find_varying() {
  for (const Preset& preset : program_.presets) {
    if (preset.differs_by_block()) varying_.add(preset.slot);
  }
  for (bool changed = true; changed;) {
    changed = false;
    for (const Op& op : program_.ops) {
      const bool varies =
          !op.invariant && (!op.is_lanewise() || std::ranges::any_of(op.inputs(), [this](Slot input) {
            return varying_.has(input);
          }));
      for (const Slot output : op.outputs()) {
        changed |= varies && !output.transient && !varying_.has(output);
        if (varies) varying_.add(output);
        if (!varies && output.transient) varying_.remove(output);
      }
    }
  }
}

}  // namespace cuwhy::engine
