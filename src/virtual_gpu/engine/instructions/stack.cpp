// PTX ISA, "Stack Manipulation Instructions". All that a function takes with `alloca` is one local array.
#include <fmt/core.h>

#include <algorithm>

#include "virtual_gpu/engine/execution/access.h"
#include "virtual_gpu/engine/instructions/families.h"
#include "virtual_gpu/engine/instructions/lanewise.h"

namespace cuwhy::engine {
namespace {

// Inputs: the bytes in use, and the size. Outputs: the offset, and the bytes in use afterwards. `detail` is
// the alignment.
void take_from_stack(Block& block, const Op& op) {
  block.active().for_each([&](u32 lane) {
    const u64 start = round_up(block.registers.value(op.input(0), lane), u64{op.detail});
    const u64 size = block.registers.value(op.input(1), lane);
    if (size > block.config().stack_bytes || start > block.config().stack_bytes - size) {
      overflow_stack(block, op, lane,
                     fmt::format("`alloca` was asked for {} bytes, with {} in use", size, start));
    }
    if (start > Builder::Stack::kBytes || size > Builder::Stack::kBytes - start)
      stop_at_unsupported(block, op, lane, "an `alloca` that takes a function past 16 KiB");
    block.registers.write_lane(op.output(0), lane, start);
    block.registers.write_lane(op.output(1), lane, start + size);
  });
}

Builder::Stack stack_of(Builder& builder) {
  require(builder.stack && builder.modifiers.take_type() == Type::U64);
  return *builder.stack;
}

void lower_alloca(Builder& builder) {
  const auto [array, used] = stack_of(builder);
  const u64 alignment = builder.operand_count() > 2 ? builder.literal(2) : 8;
  require(std::has_single_bit(alignment) && alignment <= Builder::Stack::kBytes);
  const Slots out{builder.temporary(Type::U64), builder.temporary(Type::U64)};
  builder.emit(take_from_stack, out, {used, builder.input(1, Type::U64)}).detail = alignment;
  builder.define(builder.compute(&lanewise<add<u64>>, {builder.local_array_address(array), out[0]},
                                 {Opcode::Add, Type::U64}),
                 Type::U64);
  builder.assign(used, out[1]);
}

void lower_stacksave(Builder& builder) { builder.define(stack_of(builder).used, Type::U64); }
void lower_stackrestore(Builder& builder) {
  builder.assign(stack_of(builder).used, builder.input(0, Type::U64));
}

constexpr InstructionRow kRows[] = {
    {"alloca", lower_alloca}, {"stacksave", lower_stacksave}, {"stackrestore", lower_stackrestore}};

}  // namespace

void lower_stack_entry(Builder& builder, const ptx::Function& function) {
  const auto uses_stack = [](const ptx::Instruction& instruction) {
    return instruction.mnemonic.starts_with("alloca") || instruction.mnemonic.starts_with("stack");
  };
  if (std::ranges::none_of(function.instructions, uses_stack)) return;
  builder.stack = {builder.ir.new_local_array("alloca", Builder::Stack::kBytes),
                   builder.temporary(Type::U64)};
  builder.assign(builder.stack->used, builder.constant(0, Type::U64));
}

Family stack_instructions() { return kRows; }

}  // namespace cuwhy::engine
