// PTX ISA, "mov", and the instructions that convert and test addresses.
#include "virtual_gpu/engine/instructions/families.h"
#include "virtual_gpu/engine/instructions/lanewise.h"
#include "virtual_gpu/engine/windows.h"

namespace cuwhy::engine {
namespace {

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
u64 into_parameter_window(u64 address) { return address >> 32 == 0 ? address | kParamAddress : address; }

// Only shared addresses, and local or parameter ones of 32 bits, differ from generic ones.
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
  } else if (space == Space::Param && !from_generic) {
    address = builder.compute(&lanewise<into_parameter_window>, {address});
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

// 0 for an address in the block's own shared memory, else 1 + the rank of its block.
template <class T>
u32 rank_field(T address, u32 blocks) {
  return blocks == 1 ? 0 : ((static_cast<u32>(address) >> kSharedRangeBits) - 1) / kArraysOfRank;
}

template <class T>
T in_block_of_rank(T address, u32 rank, u32 own_rank, u32 blocks) {
  const T local = address - rank_field(address, blocks) * kRankPitch;
  return rank == own_rank ? local : local + (std::min(rank, kMostClusterBlocks) + 1) * kRankPitch;
}

template <class T>
u32 rank_of(T address, u32 own_rank, u32 blocks) {
  return rank_field(address, blocks) == 0 ? own_rank : rank_field(address, blocks) - 1;
}

template <bool Maps>
void lower_cluster_address(Builder& builder) {
  builder.modifiers.take_space();
  const Type type = builder.modifiers.take_type();
  const Slot address = builder.input(1, type);
  const Slot rank = builder.ir.preset(Preset::Kind::RankInCluster, 0, Type::B32);
  const Slot blocks = builder.ir.preset(Preset::Kind::ClusterBlocks, 0, Type::B32);
  if (!Maps)
    return builder.define(
        builder.compute(typed<u32, u64>(type, CUWHY_LANE_BY_LANE(rank_of)), {address, rank, blocks}),
        Type::U32);
  builder.define(builder.compute(typed<u32, u64>(type, CUWHY_LANE_BY_LANE(in_block_of_rank)),
                                 {address, builder.input(2, Type::U32), rank, blocks}),
                 type);
}

constexpr InstructionRow kRows[] = {{"mov", lower_mov},
                                    {"cvta", lower_cvta},
                                    {"isspacep", lower_isspacep},
                                    {"mapa", lower_cluster_address<true>},
                                    {"getctarank", lower_cluster_address<false>}};

}  // namespace

Family move_instructions() { return kRows; }

}  // namespace cuwhy::engine
