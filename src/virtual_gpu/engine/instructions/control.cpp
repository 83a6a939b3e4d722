// PTX ISA, "Control Flow Instructions" other than calls, and those that stop or pause a thread.
#include "virtual_gpu/engine/execution/access.h"
#include "virtual_gpu/engine/execution/block.h"
#include "virtual_gpu/engine/instructions/families.h"

namespace cuwhy::engine {
namespace {

void jump_through_table(Block& block, const Op& op) {
  const auto& targets = block.program().jump_tables[block.current().jump_table];
  GroupQueue groups;
  block.active().for_each([&](u32 lane) {
    const u64 index = block.registers.value(op.input(0), lane);
    if (index >= targets.size()) throw block.fault_at(op, Fault::Kind::BadCall, lane);
    groups.add(targets[index], LaneMask::only(lane));
  });
  block.disperse(groups);
}

void trap(Block& block, const Op& op) {
  Fault fault = block.fault_at(op, Fault::Kind::Trap, block.active().first_lane());
  fault.threads = block.active().mask.count();
  throw fault;
}

void stop_as_unsupported(Block& block, const Op& op) {
  stop_at_unsupported(block, op, block.active().first_lane(), block.program().unsupported[op.detail]);
}

void sleep(Block& block, const Op& /*op*/) { block.note_poll(); }

void lower_bra(Builder& builder) {
  builder.modifiers.ignore({"uni"});
  builder.end_block(BasicBlock::End::Jump, builder.label(builder.operand(0)));
}

void lower_brx(Builder& builder) {
  builder.modifiers.ignore({"idx", "uni"});
  const auto table = builder.find(builder.operand(1).name);
  require(table && table->kind == Symbol::Kind::Label && !table->label->targets.empty());
  std::vector<u32> targets;
  for (const std::string_view name : table->label->targets) targets.push_back(builder.label({.name = name}));
  builder.emit(jump_through_table, {}, {builder.input(0, Type::U32)});
  builder.ir.current().jump_table = builder.ir.program.jump_tables.size();
  builder.end_block(BasicBlock::End::Handled, targets[0]);
  builder.ir.program.jump_tables.push_back(std::move(targets));
}

void lower_ret(Builder& builder) {
  builder.modifiers.ignore({"uni"});
  builder.end_block(BasicBlock::End::Jump, builder.return_block);
}

void lower_exit(Builder& builder) { builder.end_block(BasicBlock::End::Exit); }

void lower_trap(Builder& builder) {
  builder.emit(trap, {}, {});
  lower_exit(builder);
}

void lower_nanosleep(Builder& builder) {
  builder.modifiers.take_type();
  builder.emit(sleep, {}, {});
}

void await_grid(Block& block, const Op& /*op*/) {
  if (block.feeds.watch_early_warps()) block.lanes.after_grid_wait |= block.active().mask.warp_bits();
}

// Launches never overlap here, so the wait only tells the stream check.
void lower_griddepcontrol(Builder& builder) {
  if (builder.modifiers.take_choice({"wait", "launch_dependents"}) == 0) {
    builder.emit(await_grid, {}, {});
  } else {
    builder.ir.program.triggers_dependents = true;
  }
}

// Registers and performance counters need no managing.
void lower_nothing(Builder& builder) { builder.modifiers = {}; }

constexpr InstructionRow kRows[] = {
    {"bra", lower_bra},
    {"brx", lower_brx},
    {"ret", lower_ret},
    {"exit", lower_exit},
    {"trap", lower_trap},
    {"brkpt", lower_trap},
    {"nanosleep", lower_nanosleep},
    {"griddepcontrol", lower_griddepcontrol},
    {"setmaxnreg", lower_nothing},
    {"pmevent", lower_nothing},
};

}  // namespace

void refuse(Builder& builder, std::string problem, size_t first_op) {
  Program& program = builder.ir.program;
  if (first_op == program.ops.size()) builder.emit(nullptr, {}, {});
  Op& op = program.ops[first_op];
  op.run = stop_as_unsupported;
  op.opcode = Opcode::Other;
  op.effect = Effect::None;
  op.detail = program.unsupported.size();
  program.unsupported.push_back(std::move(problem));
}

Family control_instructions() { return kRows; }

}  // namespace cuwhy::engine
