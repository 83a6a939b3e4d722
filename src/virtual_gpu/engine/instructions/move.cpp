// PTX ISA, "mov", and the instructions that convert and test addresses.
#include "virtual_gpu/engine/instructions/families.h"
#include "virtual_gpu/engine/instructions/lanewise.h"
#include "virtual_gpu/engine/windows.h"

namespace cuwhy::engine {
namespace {

u64 join_words(u32 low, u32 high) { return low | u64{high} << 32; }
u32 high_word(u64 pair) { return pair >> 32; }
u32 second_byte(u32 pair) { return pair >> 8; }

Slot pack(Builder& builder, std::span<const ptx::Operand> items, u32 size) {
  if (items.size() == 1) return builder.value(items[0], ptx::integer_type(size, false));
  require(size > 1 && items.size() % 2 == 0);
  const Slot low = pack(builder, items.first(items.size() / 2), size / 2);
  const Slot high = pack(builder, items.subspan(items.size() / 2), size / 2);
  return builder.compute(size == 8   ? &lanewise<join_words>
                         : size == 4 ? &lanewise<join_halves, Primitive::JoinHalves>
                                     : &lanewise<join_bytes>,
                         {low, high});
}

void unpack(Builder& builder, std::span<const ptx::Operand> items, Slot whole, u32 size) {
  const Type type = ptx::integer_type(size, false);
  if (items.size() == 1) return builder.define(items[0], whole, type);
  require(size > 1 && items.size() % 2 == 0);
  const Slot high = builder.compute(size == 8   ? &lanewise<high_word>
                                    : size == 4 ? &lanewise<high_half, Primitive::HighHalf>
                                                : &lanewise<second_byte>,
                                    {whole});
  unpack(builder, items.first(items.size() / 2), builder.resize(whole, type, false), size / 2);
  unpack(builder, items.subspan(items.size() / 2), high, size / 2);
}

void lower_mov(Builder& builder) {
  const Type type = builder.modifiers.take_type();
  if (builder.items(1).size() > 1)
    return builder.define(pack(builder, builder.items(1), size_of(type)), type);
  if (builder.items(0).size() > 1)
    return unpack(builder, builder.items(0), builder.input(1, type), size_of(type));
  builder.define(builder.input(1, type), type);
}

u64 into_local_window(u64 address) { return address | kLocalWindow; }

// Only shared addresses, and local ones of 32 bits, differ from generic ones.
void lower_cvta(Builder& builder) {
  const bool from_generic = builder.modifiers.take("to");
  const Space space = builder.modifiers.take_space();
  const Type type = builder.modifiers.take_type();
  require(space != Space::Generic && size_of(type) == 8);
  Slot address = builder.input(1, type);
  if (space == Space::Shared) {
    const Slot shift = builder.constant(from_generic ? -kSharedWindow : kSharedWindow, type);
    address = builder.compute(&lanewise<add<u64>>, {address, shift}, {Opcode::Add, type});
  } else if (space == Space::Local && !from_generic) {
    address = builder.compute(&lanewise<into_local_window>, {address});
  }
  builder.define(address, type);
}

u32 is_in_space(u64 address, u64 window) {
  return truth(window == 0 ? !is_in_window(address) : window_of(address) == window);
}

void lower_isspacep(Builder& builder) {
  const Space space = builder.modifiers.take_space();
  require(space != Space::Generic && space != Space::Constant);
  const u64 window = space == Space::Shared  ? kSharedWindow
                     : space == Space::Local ? kLocalWindow
                     : space == Space::Param ? kParamWindow
                                             : 0;
  builder.define(builder.compute(&lanewise<is_in_space>,
                                 {builder.input(1, Type::U64), builder.constant(window, Type::U64)}),
                 Type::Pred);
}

// A cluster is one block, so that an address in any of its blocks is the same address.
void lower_mapa(Builder& builder) {
  builder.modifiers.take_space();
  lower_mov(builder);
}

constexpr InstructionRow kRows[] = {
    {"mov", lower_mov}, {"cvta", lower_cvta}, {"isspacep", lower_isspacep}, {"mapa", lower_mapa}};

}  // namespace

Family move_instructions() { return kRows; }

}  // namespace cuwhy::engine
