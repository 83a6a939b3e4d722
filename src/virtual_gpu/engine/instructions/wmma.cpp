// PTX ISA, "wmma". Its fragments are opaque. Here the lanes hold a matrix's elements in row-major order,
// and start over if they have room for more.
#include <cstring>

#include "virtual_gpu/engine/execution/access.h"
#include "virtual_gpu/engine/instructions/alignment.h"
#include "virtual_gpu/engine/instructions/families.h"
#include "virtual_gpu/engine/instructions/packed_product.h"

namespace cuwhy::engine {
namespace {

// PTX asks for up to 32 bytes of both. But a GPU moves 16 at most, and programs that keep to less work.
constexpr u32 kTileAlignment = 16;
constexpr u32 kRowAlignment = 4;

// In `Op::detail` of a load or a store.
struct Tile {
  u8 rows = 0;
  u8 columns = 0;
  Element element{};
  bool by_column = false;
};

u32 place_of(const Fragment& fragment, u32 lane, u32 index, u32 elements) {
  return (lane % kWarpSize * fragment.elements() + index) % elements;
}

// Between a tile in memory, whose lines are `pitch` bytes apart, and its row-major copy.
template <AccessKind Kind, class Bits>
void copy_tile(const Tile& tile, u8* memory, u64 pitch, u8* copy) {
  const auto move = [](u8* in_memory, u8* in_copy, size_t size) {
    Kind == AccessKind::Read ? std::memcpy(in_copy, in_memory, size) : std::memcpy(in_memory, in_copy, size);
  };
  constexpr size_t kStep = 4;
  const size_t rows = tile.rows;
  const size_t columns = tile.columns;
  for (size_t row = 0; row < rows; ++row) {
    for (size_t first = 0; first < columns; first += kStep, copy += kStep * sizeof(Bits)) {
      if (!tile.by_column) {
        move(memory + row * pitch + first * sizeof(Bits), copy, kStep * sizeof(Bits));
        continue;
      }
#pragma GCC unroll 4
      for (size_t next = 0; next < kStep; ++next)
        move(memory + (first + next) * pitch + row * sizeof(Bits), copy + next * sizeof(Bits), sizeof(Bits));
    }
  }
}

bool is_same_in_each_warp(const Block& block, Slot slot) {
  const Register& held = block.registers[slot];
  if (held.shape != kVector) return held.value.per_lane == 0;
  bool same = true;
  block.active().for_each([&](u32 lane) {
    same &= block.registers.value(slot, lane) == block.registers.value(slot, lane - lane % kWarpSize);
  });
  return same;
}

// False if the elements must be located one by one. Nothing has moved then.
template <AccessKind Kind>
bool move_whole_tiles(Block& block, const Op& op, const Tile& tile, Fragment& fragment) {
  const ActiveLanes& active = block.active();
  if (!active.dense || !is_same_in_each_warp(block, op.input(0)) || !is_same_in_each_warp(block, op.input(1)))
    return false;
  const AccessPattern pattern = pattern_of(op, Kind);
  const u64 lines = tile.by_column ? tile.columns : tile.rows;
  const u64 bytes = u64{tile.rows} * tile.columns * op.size;
  std::array<std::pair<u8*, u64>, kMostWarps> places;
  for (u32 warp = active.first_warp; warp < active.end_warp; ++warp) {
    const u32 lane = warp * kWarpSize;
    const Stripes stripes{address_of(block, pattern, lane), bytes / lines,
                          block.registers.value(op.input(1), lane) * op.size, lines};
    if (stripes.begin % std::min(kTileAlignment, fragment.elements() * op.size) != 0 ||
        stripes.stride % kRowAlignment != 0)
      return false;
    places[warp] = {locate_stripes(block, pattern, lane, stripes), stripes.stride};
    if (places[warp].first == nullptr) return false;
  }
  if (Kind == AccessKind::Read) fragment.open_for_writing(block.registers);
  constexpr std::array kCopies = {copy_tile<Kind, u8>, copy_tile<Kind, u16>, copy_tile<Kind, u32>,
                                  copy_tile<Kind, u64>};
  Matrix copy;
  for (u32 warp = active.first_warp; warp < active.end_warp; ++warp) {
    if (Kind == AccessKind::Write) fragment.read_warp(warp, copy.data(), bytes);
    kCopies[std::countr_zero(u32{op.size})](tile, places[warp].first, places[warp].second,
                                            reinterpret_cast<u8*>(copy.data()));
    if (Kind == AccessKind::Read) fragment.write_warp(warp, copy.data(), bytes);
  }
  return true;
}

template <AccessKind Kind>
void move_elements(Block& block, const Op& op, const Tile& tile, Fragment& fragment) {
  std::vector<u8*> places;
  block.active().for_each([&](u32 lane) {
    const u64 stride = block.registers.value(op.input(1), lane);
    for (u32 index = 0; index < fragment.elements(); ++index) {
      const u32 place = place_of(fragment, lane, index, tile.rows * tile.columns);
      const u64 row = place / tile.columns;
      const u64 column = place % tile.columns;
      const u64 skip = (tile.by_column ? column * stride + row : row * stride + column) * op.size;
      places.push_back(locate_lane(block, op, pattern_of(op, Kind), lane, op.size, static_cast<i64>(skip)));
      if (block.dead_reads.rest_in_memory()) note_fragment_bytes(block, op, Kind, places.back());
    }
    require_aligned(block, op, Kind, lane, std::min(kTileAlignment, fragment.elements() * op.size));
    require_aligned(block, op, Kind, lane, kRowAlignment, stride * op.size);
  });
  if (Kind == AccessKind::Read) fragment.open_for_writing(block.registers);
  auto next = places.begin();
  block.active().for_each([&](u32 lane) {
    for (u32 index = 0; index < fragment.elements(); ++index, ++next) {
      u64 bits = Kind == AccessKind::Write ? fragment.bits(lane, index) : 0;
      if (Kind == AccessKind::Write) {
        std::memcpy(*next, &bits, op.size);
      } else {
        std::memcpy(&bits, *next, op.size);
        fragment.set_bits(lane, index, bits);
      }
    }
  });
}

// Inputs: the address, the stride in elements, and what to store.
template <AccessKind Kind>
void move_tile(Block& block, const Op& op) {
  const auto tile = std::bit_cast<Tile>(op.detail);
  Fragment fragment(tile.element, Kind == AccessKind::Read ? op.outputs() : op.inputs().subspan(2));
  if (Kind == AccessKind::Write) fragment.open_for_reading(block.registers);
  if (!move_whole_tiles<Kind>(block, op, tile, fragment)) move_elements<Kind>(block, op, tile, fragment);
  if (Kind == AccessKind::Write) block.note_progress(op.space != Space::Shared);
}

// Inputs: the registers of A, B and C; `detail` has the counts of the first two, a byte each.
void multiply(Block& block, const Op& op) {
  const auto shape = std::bit_cast<MatrixProduct>(op.offset);
  const u32 a_count = op.detail & 0xFF;
  const u32 b_count = op.detail >> 8;
  std::array inputs = {Fragment(shape.a, op.inputs().first(a_count)),
                       Fragment(shape.b, op.inputs().subspan(a_count, b_count)),
                       Fragment(shape.c, op.inputs().subspan(a_count + b_count))};
  const auto bytes_of = [](u32 rows, u32 columns, Element element) {
    return size_t{rows} * columns * bits_of(element) / 8;
  };
  Fragment result(shape.d, op.outputs());
  for (Fragment& input : inputs) input.open_for_reading(block.registers);
  result.open_for_writing(block.registers);
  Matrix a;
  Matrix b;
  Matrix sum;
  for (u32 warp = block.active().first_warp; warp < block.active().end_warp; ++warp) {
    if (block.active().mask.warps[warp] == 0) continue;
    inputs[0].read_warp(warp, a.data(), bytes_of(shape.m, shape.k, shape.a));
    inputs[1].read_warp(warp, b.data(), bytes_of(shape.k, shape.n, shape.b));
    inputs[2].read_warp(warp, sum.data(), bytes_of(shape.m, shape.n, shape.c));
    if (shape.a == Element::F64) {
      multiply_matrices(block.registers.unit(), shape, a, b, sum);
    } else {
      multiply_packed(block.registers.unit(), shape, a.data(), b.data(), sum.data());
    }
    result.write_warp(warp, sum.data(), bytes_of(shape.m, shape.n, shape.d));
  }
}

void lower_move(Builder& builder, const MatrixProduct& shape, bool loads) {
  Modifiers& modifiers = builder.modifiers;
  const u32 which = modifiers.take_choice({"a", "b", "c", "d"});
  const auto element = take_element(modifiers);
  require(element.has_value());
  const Tile tile{which == 1 ? shape.k : shape.m, which == 0 ? shape.k : shape.n, *element,
                  modifiers.take_choice({"row", "col"}) == 1};
  const Address where = builder.address(loads ? 1 : 0, modifiers.take_space());
  Slots in{builder.operand_count() > 2 ? builder.input(2, Type::U32)
                                       : builder.constant(tile.by_column ? tile.rows : tile.columns)};
  if (!loads) append_fragment(builder, 1, *element, builder.items(1).size(), in);
  const Slots out = loads ? temporary_fragment(builder, *element) : Slots{};
  Op& op = builder.emit_access(loads ? move_tile<AccessKind::Read> : move_tile<AccessKind::Write>, out, where,
                               bits_of(*element) / 8, in);
  op.detail = std::bit_cast<u32>(tile);
  op.effect = Effect::Matrix;
  define_fragment(builder, out);
}

// With half inputs only the types of D and C are written.
void lower_product(Builder& builder, MatrixProduct shape) {
  Modifiers& modifiers = builder.modifiers;
  shape.saturates = modifiers.take("satfinite");
  modifiers.ignore({"row", "col", "rn"});
  std::vector<Element> types;
  while (const auto element = take_element(modifiers)) types.push_back(*element);
  if (types.size() == 2) types.insert(types.begin() + 1, 2, Element::F16);
  require(types.size() == 4);
  std::tie(shape.d, shape.a, shape.b, shape.c) = std::tie(types[0], types[1], types[2], types[3]);
  require(is_packed_product(shape) || std::ranges::count(types, Element::F64) == 4);
  Slots in;
  for (size_t operand = 1; operand <= 3; ++operand)
    append_fragment(builder, operand, types[operand], builder.items(operand).size(), in);
  const Slots out = temporary_fragment(builder, shape.d);
  Op& op = builder.emit(multiply, out, in);
  op.offset = std::bit_cast<i64>(shape);
  op.effect = Effect::Matrix;
  op.detail = builder.items(1).size() | builder.items(2).size() << 8;
  define_fragment(builder, out);
}

void lower_wmma(Builder& builder) {
  const u32 step = builder.modifiers.take_choice({"load", "store", "mma"});
  MatrixProduct shape;
  take_shape(builder.modifiers, shape);
  gather_warp(builder);
  if (step == 2) return lower_product(builder, shape);
  lower_move(builder, shape, step == 0);
}

constexpr InstructionRow kRows[] = {{"wmma", lower_wmma}};

}  // namespace

Family wmma_instructions() { return kRows; }

}  // namespace cuwhy::engine
