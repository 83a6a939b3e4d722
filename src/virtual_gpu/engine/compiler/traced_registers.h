// What each register holds while a trace is being planned, and the vector steps that keep that true.
#pragma once

#include <map>
#include <optional>

#include "virtual_gpu/engine/compiler/register_facts.h"
#include "virtual_gpu/engine/compiler/scalar_plan.h"

namespace cuwhy::engine {

// A Slot stands for the lanes in its storage, which are not known until the code runs.
using Value = std::variant<Slot, Strided, Table>;

// The lanes that execute an op, and those that must not see its results.
struct Audience {
  ActiveLanes active;
  std::vector<u32> waiting_at;  // The basic blocks at which the block's other threads go on.

  // In one arm of a branch that is not decided until the code runs. All active lanes execute both arms.
  struct Arm {
    bool when;  // The predicate's value in the lanes that belong here.
    u32 others_go_on_at;
  };
  std::optional<Arm> arm;
};

class TracedRegisters {
 public:
  TracedRegisters(const Registers& actual, const RegisterFacts& facts, ScalarPlan& scalars, Trace& trace)
      : actual_(actual), facts_(facts), scalars_(scalars), trace_(trace) {}

  Audience audience;

  Value read(Slot slot);
  void write(Slot slot, const Value& value);
  // A step that computes the slot's lanes.
  void write(Slot slot, VectorStep step);
  // For a step that writes the active lanes and no others. False if some of those must keep what they have.
  bool write_exactly(VectorStep step);

  // An operand for the active lanes. `position` tells it from the step's other operands.
  Operand operand(const Value& value, bool wide, u32 position);
  // If its lanes are known.
  Table table(const Value& value, bool wide) const;
  // What the lanes that were just written are. It is forgotten if any of them kept another value.
  void describe(Slot slot, const HighProduct& product);
  std::optional<HighProduct> description(Slot slot) const;
  void keep_predicate(Slot predicate);
  void hand_over(const SlotSet& live);

 private:
  struct Held {
    Slot slot;
    Value value;
    bool written = false;
    bool storage_written = false;
    std::optional<HighProduct> description;
  };

  Value read_actual(Slot slot);
  bool is_needed(Slot slot, std::span<const u32> blocks);
  bool others_need(Slot slot) { return is_needed(slot, audience.waiting_at); }
  bool other_arm_needs(Slot slot);
  VectorStep copy_of(const Value& value, bool wide, const ActiveLanes& lanes);
  VectorStep choice(const Value& chosen, const Value& otherwise, const Operand& predicate, bool wide);
  void store_in_all_lanes(Slot slot);
  void write_in_both_arms(Slot slot, VectorStep step);
  void add(Slot output, VectorStep step);
  void note_in_storage(Slot slot);

  const Registers& actual_;
  const RegisterFacts& facts_;
  ScalarPlan& scalars_;
  Trace& trace_;
  std::map<u32, Held> held_;  // By index.
};

}  // namespace cuwhy::engine
