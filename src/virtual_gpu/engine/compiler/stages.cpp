#include "virtual_gpu/engine/compiler/stages.h"

#include <algorithm>

namespace cuwhy::engine {
namespace {

using Kind = VectorStep::Kind;

std::optional<u16> float_mode_of(const VectorStep& step) {
  const bool minds =
      step.kind == Kind::Compute && (step.primitive == Primitive::None || reads_floats(step.primitive));
  return minds ? std::optional(step.float_mode) : std::nullopt;
}

// A store is its loop's only access. Otherwise lanes could see it sooner or later than in the interpreter.
bool can_join(const Stage& stage, const VectorStep& step) {
  const VectorStep& member = stage.steps[0];
  const std::optional<u16> mode = float_mode_of(step);
  return can_fuse(member) && can_fuse(step) && member.active.first_warp == step.active.first_warp &&
         member.active.end_warp == step.active.end_warp &&
         (!stage.float_mode || !mode || stage.float_mode == mode) &&
         !(stage.stores && step.access != nullptr) && !(stage.loads && step.kind == Kind::Store);
}

// From what is needed after a step to what is needed before it.
void step_back(const VectorStep& step, SlotSet& needed) {
  for (const Slot output : step.outputs) {
    if (!step.keeps_other_lanes) needed.remove(output);
  }
  for (const Operand& input : step.inputs) {
    if (const auto* slot = std::get_if<Slot>(&input)) needed.add(*slot);
  }
}

}  // namespace

bool can_fuse(const VectorStep& step) {
  if (step.access == nullptr) return step.primitive != Primitive::None;
  return step.active.dense && size_of(step.access->type) == 4 && step.pointer.per_lane == step.access->size;
}

// Works from the last step to the first.
std::vector<Stage> stages_of(const Trace& trace, const Registers& layout) {
  SlotSet needed(layout.spare(Registers::kSpares, false).index);
  for (const Handover& handover : trace.handovers) {
    if (std::holds_alternative<Handover::InLanes>(handover.state)) needed.add(handover.slot);
  }
  std::vector<Stage> stages;
  for (size_t number = trace.vector_steps.size(); number-- > 0;) {
    const VectorStep& step = trace.vector_steps[number];
    if (step.kind != Kind::Store &&
        std::ranges::none_of(step.outputs, [&](Slot slot) { return needed.has(slot); }))
      continue;
    if (stages.empty() || !can_join(stages.back(), step)) stages.push_back({.needed = needed});
    Stage& stage = stages.back();
    stage.steps.push_back(step);
    if (!stage.float_mode) stage.float_mode = float_mode_of(step);
    stage.loads |= step.kind == Kind::Load;
    stage.stores |= step.kind == Kind::Store;
    step_back(step, needed);
  }
  for (Stage& stage : stages) std::ranges::reverse(stage.steps);
  std::ranges::reverse(stages);
  return stages;
}

}  // namespace cuwhy::engine
