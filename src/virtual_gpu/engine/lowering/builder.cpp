// The builder's side that adds ops and basic blocks. operands.cpp has the side that reads operands.
#include "virtual_gpu/engine/lowering/builder.h"

#include <algorithm>

#include "virtual_gpu/engine/instructions/lanewise.h"

namespace cuwhy::engine {

void Builder::start(const ptx::Instruction& instruction, u32 position) {
  instruction_ = &instruction;
  position_ = position;
  first_op_ = ir.program.ops.size();
  first_temporary_ = ir.register_count;
  ir.current().position = position;
}

Op& Builder::emit(Handler handler, const Slots& outputs, const Slots& from) {
  return ir.add_op(handler, outputs, from, position_);
}

Op& Builder::emit_access(Handler handler, const Slots& outputs, const Address& where, u32 size,
                         const Slots& more) {
  Slots from{where.base};
  from.insert(from.end(), more.begin(), more.end());
  Op& op = emit(handler, outputs, from);
  op.offset = where.offset;
  op.space = where.space;
  op.size = size;
  return op;
}

void Builder::mark_polling() { ir.program.ops.back().polls = true; }

Slot Builder::compute(const Lanewise* function, const Slots& from, Computation how) {
  require(function != nullptr && from.size() == function->arity);
  for (size_t input = 0; input < from.size(); ++input)
    require(from[input].wide == (function->wide_inputs >> input & 1));
  const Slot result = ir.new_register(function->wide_result);
  Op& op = ir.add_op(lanewise_handler(function->arity, how.opcode, how.float_mode != 0), {&result, 1}, from,
                     position_);
  op.function = function;
  op.opcode = how.opcode;
  op.type = how.type;
  op.float_mode = how.float_mode;
  return result;
}

Slot Builder::resize(Slot source, Type type, bool wide) {
  if (source.wide == wide) return source;
  if (!wide) return compute(&lanewise<convert<u32, u64>>, {source}, {Opcode::Narrow, Type::U64});
  const Type own = ptx::integer_type(size_of(type), is_signed(type));
  return compute(
      typed<u8, u16, u32, i8, i16, i32>(own, []<class T>(T) { return &lanewise<convert<u64, T>>; }), {source},
      {Opcode::Widen, own});
}

// Lets the op that made a temporary write the destination itself, unless a later op minds.
bool Builder::redirect(Slot result, Slot destination) {
  if (result.index < first_temporary_) return false;
  const size_t first = std::max<size_t>(first_op_, ir.current().first_op);
  for (size_t op = ir.program.ops.size(); op-- > first;) {
    const std::span<Slot> slots = ir.slots_of(op);
    for (Slot& output : slots.first(ir.program.ops[op].output_count)) {
      if (output.index != result.index) continue;
      output = destination;
      return true;
    }
    const auto minds = [&](Slot slot) {
      return slot.index == result.index || slot.index == destination.index;
    };
    if (std::any_of(slots.begin(), slots.end(), minds)) break;
  }
  return false;
}

void Builder::assign(Slot destination, Slot result) {
  require(destination.wide == result.wide);
  if (redirect(result, destination)) return;
  compute(result.wide ? &lanewise<convert<u64, u64>> : &lanewise<convert<u32, u32>>, {result},
          {Opcode::Move, result.wide ? Type::B64 : Type::B32});
  ir.slots_of(ir.program.ops.size() - 1)[0] = destination;
}

void Builder::define(const ptx::Operand& destination, Slot result, Type type) {
  if (destination.kind == ptx::Operand::Kind::List && destination.items.size() == 1) {
    return define(destination.items[0], result, type);
  }
  require(destination.kind == ptx::Operand::Kind::Name);
  if (destination.name == "_") return;
  const auto symbol = find(destination.name);
  require(symbol && symbol->kind == Symbol::Kind::Register && symbol->slot.wide >= result.wide);
  assign(symbol->slot, resize(result, type, symbol->slot.wide));
}

Slot Builder::carry() {
  if (!carry_) {
    carry_ = ir.new_register(false);
    first_temporary_ = ir.register_count;
  }
  return *carry_;
}

u32 Builder::label(const ptx::Operand& target) const {
  const auto symbol = find(target.name);
  require(symbol && symbol->kind == Symbol::Kind::Label);
  return symbol->number;
}

void Builder::continue_in(u32 block) {
  ir.current().end = BasicBlock::End::Jump;
  ir.current().next = block;
  ir.begin(block);
  ir.current().position = position_;
}

void Builder::end_block(BasicBlock::End end, u32 next) {
  const u32 following = ir.new_block();
  ir.current().end = end;
  if (end != BasicBlock::End::Exit) ir.current().next = next == BasicBlock::kNone ? following : next;
  ir.begin(following);
  ir.current().position = position_;
}

void Builder::branch(Slot condition, bool when, u32 target) {
  const auto from = static_cast<size_t>(&ir.current() - ir.program.blocks.data());
  end_block(BasicBlock::End::Branch);
  BasicBlock& ended = ir.program.blocks[from];
  ended.condition = condition;
  ended.taken = target;
  if (!when) std::swap(ended.taken, ended.next);
}

void Builder::gather(Slot members, BasicBlock::Gather kind) {
  end_block(BasicBlock::End::Jump);
  ir.current().gather = kind;
  ir.current().members = members;
  ir.current().gather_position = position_;
}

}  // namespace cuwhy::engine
