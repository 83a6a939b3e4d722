#include "virtual_gpu/engine/lowering/lower.h"

#include <algorithm>

#include "virtual_gpu/engine/compiler/trace_cache.h"
#include "virtual_gpu/engine/instructions/families.h"
#include "virtual_gpu/engine/windows.h"
#include "virtual_gpu/ptx/parser.h"

namespace cuwhy::engine {
namespace {

class FunctionLowering {
 public:
  FunctionLowering(KernelIr& ir, const ptx::Function& function, u32 routine)
      : ir_(ir), function_(function), builder_(ir, function, routine) {}

  void declare_kernel_parameters(Kernel& kernel) {
    for (const ptx::Variable& parameter : function_.parameters) {
      const u64 offset = round_up(kernel.parameter_bytes, parameter.alignment);
      if (offset + parameter.size > kMostParameterBytes)
        throw error("its parameters are larger than CUDA allows");
      kernel.parameters.push_back({static_cast<u32>(offset), static_cast<u32>(parameter.size)});
      kernel.parameter_bytes = offset + parameter.size;
      builder_.symbols.add(0, parameter.name,
                           {.kind = Symbol::Kind::KernelParameter,
                            .number = static_cast<u32>(offset),
                            .address = parameter_address(kernel.parameters.size() - 1, offset),
                            .variable = &parameter});
    }
  }

  void lower() {
    const u32 entry = ir_.new_block();
    routine().entry = entry;
    ir_.begin(entry);
    add_positions();
    declare_variables();
    const u32 first_label = declare_labels();
    builder_.return_block = ir_.new_block();
    builder_.start(no_instruction_, ptx::Position::kNone);
    lower_entry(builder_, function_);

    size_t label = 0;
    for (u32 number = 0; number <= function_.instructions.size(); ++number) {
      for (; label < function_.labels.size() && function_.labels[label].instruction == number; ++label) {
        if (is_target_[label]) builder_.continue_in(first_label + label);
      }
      if (number < function_.instructions.size()) lower_guarded(function_.instructions[number]);
    }
    builder_.continue_in(builder_.return_block);
    builder_.start(no_instruction_, ir_.current().position);
    lower_return(builder_, function_);
  }

 private:
  Routine& routine() { return ir_.program.routines[builder_.routine()]; }

  void add_positions() {
    auto& positions = ir_.program.positions;
    first_position_ = positions.size();
    for (ptx::Position position : function_.positions) {
      if (position.inlined_at != ptx::Position::kNone) position.inlined_at += first_position_;
      positions.push_back(position);
    }
  }

  void declare_register(const ptx::Variable& variable) {
    // Vector and 128-bit registers stay undeclared, so that only an instruction that uses one is refused.
    if (variable.size != size_of(variable.type) || variable.size > 8) return;
    const Symbol symbol{.slot = ir_.new_register(variable.size == 8, std::max(variable.registers, 1U)),
                        .number = variable.registers,
                        .variable = &variable};
    if (variable.registers == 0) return builder_.symbols.add(variable.scope, variable.name, symbol);
    builder_.symbols.add_range(variable.scope, variable.name, symbol);
  }

  u32 declare_in_signature(const ptx::Variable& variable) {
    const u32 array = ir_.new_local_array(variable.name, variable.size);
    if (variable.space == ptx::StateSpace::Register) {
      declare_register(variable);
    } else {
      builder_.symbols.add(0, variable.name, {.kind = Symbol::Kind::Local, .number = array});
    }
    return array;
  }

  void declare_variables() {
    if (builder_.routine() != 0) {
      for (const auto& variable : function_.parameters)
        routine().parameters.push_back(declare_in_signature(variable));
      for (const auto& variable : function_.results)
        routine().results.push_back(declare_in_signature(variable));
    }
    // Every call declares `param0` again, and they can share their memory.
    std::map<std::pair<std::string_view, u64>, u32> arguments;
    for (const ptx::Variable& variable : function_.variables) {
      Symbol symbol{.kind = Symbol::Kind::Local, .variable = &variable};
      if (variable.space == ptx::StateSpace::Register) {
        declare_register(variable);
        continue;
      }
      if (variable.space == ptx::StateSpace::Shared) {
        symbol.kind = Symbol::Kind::Shared;
      } else if (variable.space == ptx::StateSpace::Local) {
        symbol.number = ir_.new_local_array(variable.name, variable.size);
        routine().local_bytes += variable.size;
      } else if (variable.space == ptx::StateSpace::Param) {
        const auto [known, is_new] = arguments.try_emplace({variable.name, variable.size});
        if (is_new) known->second = ir_.new_local_array(variable.name, variable.size);
        symbol.number = known->second;
      } else {
        continue;
      }
      builder_.symbols.add(variable.scope, variable.name, symbol);
    }
  }

  // Labels that only debug information refers to would cut basic blocks for nothing.
  u32 declare_labels() {
    const u32 first = ir_.program.blocks.size();
    bool has_table = false;
    for (const ptx::Label& label : function_.labels) {
      builder_.symbols.add(label.scope, label.name,
                           {.kind = Symbol::Kind::Label, .number = ir_.new_block(), .label = &label});
      has_table |= !label.targets.empty();
    }
    is_target_.assign(function_.labels.size(), has_table);
    for (const ptx::Instruction& instruction : function_.instructions) {
      if (!instruction.mnemonic.starts_with("bra") || instruction.operands.empty()) continue;
      const auto target = builder_.symbols.find(instruction.scope, instruction.operands[0].name);
      if (target && target->kind == Symbol::Kind::Label) is_target_[target->number - first] = true;
    }
    return first;
  }

  // A guard becomes a branch around its instruction.
  void lower_guarded(const ptx::Instruction& instruction) {
    const bool has_position = instruction.position != ptx::Position::kNone;
    builder_.start(instruction, has_position ? first_position_ + instruction.position : instruction.position);
    const std::string_view mnemonic = builder_.modifiers.split(instruction.mnemonic);
    if (instruction.guard.name.empty()) return lower_instruction(mnemonic, instruction);
    const auto guard = builder_.find(instruction.guard.name);
    if (!guard || guard->kind != Symbol::Kind::Register || guard->slot.wide) {
      throw error("the PTX uses `{}` as a predicate without declaring it", instruction.guard.name);
    }
    if (mnemonic == "bra") {
      const auto target = builder_.find(instruction.operands.empty() ? "" : instruction.operands[0].name);
      if (target && target->kind == Symbol::Kind::Label) {
        return builder_.branch(guard->slot, !instruction.guard.negated, target->number);
      }
    }
    const u32 after = ir_.new_block();
    builder_.branch(guard->slot, instruction.guard.negated, after);
    lower_instruction(mnemonic, instruction);
    builder_.continue_in(after);
  }

  // What we cannot execute stops only a thread that reaches it.
  void lower_instruction(std::string_view mnemonic, const ptx::Instruction& instruction) {
    const size_t first_op = ir_.program.ops.size();
    std::string problem;
    try {
      const Lowering lowering = find_instruction(mnemonic, instruction.mnemonic);
      require(lowering != nullptr);
      lowering(builder_);
      require(builder_.modifiers.empty());
      return;
    } catch (const UnknownForm&) {
      problem = fmt::format("the instruction `{}`", instruction.mnemonic);
    } catch (const Error& failure) {
      problem = failure.message;
    }
    // Half an instruction must not run either.
    refuse(builder_, std::move(problem), first_op);
  }

  KernelIr& ir_;
  const ptx::Function& function_;
  Builder builder_;
  const ptx::Instruction no_instruction_;
  u32 first_position_ = 0;
  std::vector<bool> is_target_;
};

// The basic blocks of a loop lie together, from the target of a backward edge to its source.
bool may_poll_in_loop(const Program& program) {
  u32 loop_start = program.call_sites.empty() ? BasicBlock::kNone : 0;
  for (u32 block = program.blocks.size(); block-- > 0;) {
    for_each_edge(program, block, [&](u32 target) { loop_start = std::min(loop_start, target); });
    if (loop_start <= block && std::ranges::any_of(program.ops_of(program.blocks[block]), &Op::polls))
      return true;
  }
  return false;
}

}  // namespace

Result<Kernel> lower_kernel(const ptx::Index& index, Variables& variables, u32 function_number) try {
  Kernel kernel{.name = std::string(index.functions[function_number].name), .target = index.target};
  KernelIr ir(index, variables);
  ir.routine_for(function_number);
  for (u32 routine = 0; routine < ir.routine_functions.size(); ++routine) {
    const auto function = ptx::parse_function(index.functions[ir.routine_functions[routine]].text);
    if (!function) return function.error();
    FunctionLowering lowering(ir, *function, routine);
    if (routine == 0) {
      kernel.required_cluster = function->required_cluster;
      lowering.declare_kernel_parameters(kernel);
      kernel.max_threads = function->max_block[0] * function->max_block[1] * function->max_block[2];
      kernel.required_block = function->required_block;
      kernel.register_limit = function->register_limit;
      kernel.only_returns = function->instructions.size() <= 1;
    }
    lowering.lower();
  }
  ir.finish_ops();
  order_blocks(ir);
  simplify(ir);
  find_invariants(ir, kernel.parameters);
  allocate_registers(ir);
  ir.program.may_wait = may_poll_in_loop(ir.program);
  ir.program.may_signal = std::ranges::any_of(
      ir.program.ops, [](const Op& op) { return op.ordering.strong || op.effect == Effect::Fence; });
  kernel.static_shared_bytes = ir.program.static_shared_bytes;
  for (const Routine& routine : ir.program.routines) kernel.local_bytes += routine.local_bytes;
  kernel.program = std::make_shared<const Program>(std::move(ir.program));
  kernel.traces = std::make_shared<TraceCache>();
  return kernel;
} catch (const Error& failure) {
  return failure;
} catch (const UnknownForm&) {
  return error("a function's signature has a form that cuwhy does not know");
}

}  // namespace cuwhy::engine
