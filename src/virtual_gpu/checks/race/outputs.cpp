#include "virtual_gpu/checks/race/outputs.h"

#include <algorithm>
#include <cstring>
#include <set>

#include "virtual_gpu/engine/program.h"
#include "virtual_gpu/engine/windows.h"

namespace cuwhy::checks {
namespace {

using engine::Op;
using engine::Opcode;
using engine::Preset;
using engine::Slot;
using engine::Space;

bool may_write_global_memory(const Op& op) {
  const bool writes = op.opcode == Opcode::Store || op.opcode == Opcode::Atomic ||
                      (op.effect == engine::Effect::Matrix && op.output_count == 0);
  return writes && (op.space == Space::Global || op.space == Space::Generic);
}

// An index is scaled or widened on its way into an address. A pointer is not.
std::span<const Slot> pointer_inputs(const Op& op) {
  switch (op.opcode) {
    case Opcode::Move:
    case Opcode::Add:
    case Opcode::Subtract:
    case Opcode::And:
    case Opcode::Or:
    case Opcode::Minimum:
    case Opcode::Maximum:
    case Opcode::Select:
      return op.inputs();
    case Opcode::MultiplyAdd:
      return op.inputs().last(1);
    default:
      return {};
  }
}

// Where the pointers of a program's stores come from.
struct Pointers {
  std::vector<bool> in_slot;
  std::set<const Op*> loads;
};

Pointers find_pointers(const engine::Program& program) {
  Pointers found{std::vector<bool>(program.register_count)};
  for (bool grew = true; std::exchange(grew, false);) {
    const auto mark = [&](Slot slot) {
      if (!slot.wide) return;
      grew |= !slot.transient && !found.in_slot[slot.index];
      found.in_slot[slot.index] = true;
    };
    // NOLINTNEXTLINE(modernize-loop-convert): clang 14 cannot compile the views of libstdc++.
    for (auto op = program.ops.rbegin(); op != program.ops.rend(); ++op) {
      bool makes_pointer = false;
      for (const Slot output : op->outputs()) {
        makes_pointer |= found.in_slot[output.index];
        if (output.transient) found.in_slot[output.index] = false;
      }
      if (makes_pointer && !op->is_lanewise()) found.loads.insert(&*op);
      for (const Slot input : makes_pointer ? pointer_inputs(*op) : std::span<const Slot>{}) mark(input);
      if (may_write_global_memory(*op)) mark(op->input(0));
    }
  }
  return found;
}

// nvcc reads a structure among the parameters through its address, if it indexes any part of it.
std::optional<u64> parameter_offset(const engine::Program& program, const Op& load) {
  const auto is_address = [&](const Preset& preset) {
    return preset.kind == Preset::Kind::Constant && preset.slot.index == load.input(0).index &&
           engine::window_of(preset.value) == engine::kParamWindow;
  };
  if (load.opcode != Opcode::Load) return std::nullopt;
  const auto address = std::ranges::find_if(program.presets, is_address);
  if (address == program.presets.end()) return std::nullopt;
  return engine::parameter_offset_at(address->value + load.offset);
}

}  // namespace

std::optional<std::vector<u64>> likely_outputs(const engine::LaunchConfig& config) {
  const engine::Program& program = *config.kernel->program;
  const Pointers pointers = find_pointers(program);
  std::vector<u64> outputs;
  const auto add = [&](u64 pointer) {
    if (const u64 start = config.memory->extent_at(pointer).address; start != 0) outputs.push_back(start);
  };
  const auto add_parameter = [&](u64 offset) {
    u64 pointer = 0;
    if (offset >= config.parameters.size() || config.parameters.size() - offset < sizeof pointer) return;
    std::memcpy(&pointer, &config.parameters[offset], sizeof pointer);
    add(pointer);
  };
  for (const Op* load : pointers.loads) {
    const auto offset = parameter_offset(program, *load);
    if (!offset) return std::nullopt;
    for (u32 element = 0; element < load->output_count; ++element)
      add_parameter(*offset + element * sizeof(u64));
  }
  for (const Preset& preset : program.presets) {
    if (!pointers.in_slot[preset.slot.index]) continue;
    preset.kind == Preset::Kind::Parameter ? add_parameter(preset.value) : add(preset.value);
  }
  return outputs;
}

}  // namespace cuwhy::checks
