// PTX ISA, "TensorCore 5th Generation Family Instructions", for one block and dense matrices. An address in
// tensor memory is a lane in its upper half and a column in its lower.
#include <fmt/core.h>

#include <cstring>

#include "virtual_gpu/engine/execution/access.h"
#include "virtual_gpu/engine/instructions/families.h"
#include "virtual_gpu/engine/instructions/mbarrier.h"
#include "virtual_gpu/engine/instructions/outside.h"
#include "virtual_gpu/engine/instructions/shared_matrix.h"

namespace cuwhy::engine {
namespace {

constexpr u32 kLanes = 128;
constexpr u32 kColumns = 512;
constexpr u32 kGranule = 32;

template <class Visit>
void for_each_leader(const Block& block, Visit visit) {
  const ActiveLanes& active = block.active();
  for (u32 warp = active.first_warp; warp < active.end_warp; ++warp) {
    if (active.mask.warps[warp] != 0) visit(warp * kWarpSize + std::countr_zero(active.mask.warps[warp]));
  }
}

u32& cell(Block& block, const Op& op, AccessKind kind, u32 thread, u32 address, u32 down, u32 across) {
  const u32 lane = (address >> 16) + down;
  const u32 column = (address & 0xFFFF) + across;
  if (lane >= kLanes || column >= kColumns || (block.tensor_memory.allocated >> column / kGranule & 1) == 0) {
    fail_outside(block, op, kind, thread, sizeof(u32),
                 fmt::format("tensor memory that is not allocated, at lane {} and column {}", lane, column));
  }
  return block.tensor_memory.cells[column * kLanes + lane];
}

u32 granules_of(const Block& block, const Op& op, u32 lane) {
  const u64 columns = block.registers.value(op.input(1), lane);
  if (columns % kGranule != 0 || columns - 1 >= kColumns)
    reject_operand(block, op, lane, fmt::format("{} as a number of columns of tensor memory", columns));
  return (1U << columns / kGranule) - 1;
}

void allocate(Block& block, const Op& op) {
  Block::TensorMemory& memory = block.tensor_memory;
  for_each_leader(block, [&](u32 lane) {
    const u32 wanted = granules_of(block, op, lane);
    u32 first = 0;
    while (first < kColumns / kGranule && (memory.allocated >> first & wanted) != 0) ++first;
    if (wanted << first >> kColumns / kGranule != 0)
      reject_operand(block, op, lane,
                     "a request for more tensor memory than its block has left, which never returns");
    memory.cells.resize(size_t{kLanes} * kColumns);
    memory.allocated |= wanted << first;
    const u32 address = first * kGranule;
    std::fill_n(&memory.cells[size_t{address} * kLanes], std::popcount(wanted) * kGranule * kLanes, 0);
    std::memcpy(locate_lane(block, op, pattern_of(op, AccessKind::Write), lane, op.size), &address,
                sizeof address);
  });
  block.note_progress(false);
}

void deallocate(Block& block, const Op& op) {
  for_each_leader(block, [&](u32 lane) {
    const u64 address = block.registers.value(op.input(0), lane);
    const u32 given = address < kColumns ? granules_of(block, op, lane) << address / kGranule : ~0U;
    if ((given & ~block.tensor_memory.allocated) != 0)
      reject_operand(block, op, lane, "tensor memory to free that is not allocated");
    block.tensor_memory.allocated &= ~given;
  });
}

enum Shape : u8 { k32x32b, k16x64b, k16x128b, k16x256b, k16x32bx2 };

// In `Op::detail`.
struct Transfer {
  Shape shape{};
  bool packs = false;   // A register holds the low halves of two columns.
  u16 second_half = 0;  // Of `.16x32bx2`: the upper lanes' first column.
};

// The lane and the column of a thread's register.
std::pair<u32, u32> place_of(Shape shape, u32 bit, u32 number) {
  switch (shape) {
    case k16x64b:
      return {bit / 4 + bit % 2 * 8, number * 2 + bit / 2 % 2};
    case k16x128b:
      return {bit / 4 + number % 2 * 8, number / 2 * 4 + bit % 4};
    case k16x256b:
      return {bit / 4 + number / 2 % 2 * 8, number / 4 * 8 + bit % 4 * 2 + number % 2};
    default:
      return {shape == k32x32b ? bit : bit % 16, number};
  }
}

template <AccessKind Kind>
void transfer(Block& block, const Op& op) {
  const auto form = std::bit_cast<Transfer>(op.detail);
  const auto slots = Kind == AccessKind::Read ? op.outputs() : op.inputs().subspan(1);
  block.active().for_each([&](u32 thread) {
    const u32 address = block.registers.value(op.input(0), thread) + op.offset;
    const u32 bit = thread % kWarpSize;
    const u32 own_lanes = thread % kLanes / kWarpSize;
    for (u32 number = 0; number < slots.size(); ++number) {
      const auto [down, across] = place_of(form.shape, bit, number);
      if (((address >> 16) + down) / kWarpSize != own_lanes)
        fail_outside(block, op, Kind, thread, sizeof(u32),
                     fmt::format("lane {} of tensor memory, which is not among its warp's 32",
                                 (address >> 16) + down));
      const u32 column = (form.packs ? 2 * across : across) + bit / 16 * form.second_half;
      u32& low = cell(block, op, Kind, thread, address, down, column);
      u32& high = form.packs ? cell(block, op, Kind, thread, address, down, column + 1) : low;
      if (Kind == AccessKind::Read) {
        block.registers.write_lane(slots[number], thread, form.packs ? (low & 0xFFFF) | high << 16 : low);
      } else {
        const u32 value = block.registers.value(slots[number], thread);
        high = value >> 16;
        low = form.packs ? value & 0xFFFF : value;
      }
    }
  });
  if (Kind == AccessKind::Write) block.note_progress(false);
}

enum Kind : u8 { kHalves, kTf32, kSmallFloats, kBytes };

std::optional<Element> element_for(u32 kind, u32 code) {
  using enum Element;
  constexpr std::array<std::array<Element, 2>, 4> kElements = {
      {{F16, BF16}, {TF32, TF32}, {E4M3, E5M2}, {U8, S8}}};
  if (kind == kTf32) return code == 2 ? std::optional(TF32) : std::nullopt;
  return code < 2 ? std::optional(kElements[kind][code]) : std::nullopt;
}

// Inputs: D's address, A's address or descriptor, B's descriptor, the instruction's descriptor, whether to
// add to D, the power of two that divides D first, and perhaps a mask of lanes to leave alone. `detail` is
// the kind, and `offset` has what to add to the two addresses.
void multiply_for(Block& block, const Op& op, u32 thread) {
  thread_local std::vector<double> kept[3];
  auto& [a, b, sum] = kept;
  const auto input = [&](u32 number) { return block.registers.value(op.input(number), thread); };
  const auto field = [form = input(3)](u32 bit, u32 bits) -> u32 { return form >> bit & ((1U << bits) - 1); };
  const auto [d_offset, a_offset] = std::bit_cast<std::array<u32, 2>>(op.offset);
  const u32 rows = field(24, 5) * 16;
  const u32 columns = field(17, 6) * 8;
  const auto of_a = element_for(op.detail, field(7, 3));
  const auto of_b = element_for(op.detail, field(10, 3));
  if (!of_a || !of_b || field(2, 1) != 0)
    stop_at_unsupported(block, op, thread,
                        "`tcgen05.mma` on a sparse matrix, or on elements of under a byte");
  if ((rows != 64 && rows != 128) || columns - 1 >= 256 || field(4, 2) == 3)
    reject_operand(
        block, op, thread,
        fmt::format("an instruction descriptor that is not valid, for a product of {} by {}", rows, columns));
  const Element of_d = std::array{Element::F16, Element::F32, Element::S32}[field(4, 2)];
  const u32 depth = depth_of(*of_a);
  // 64 rows take half of each warp's lanes.
  const auto lane_of = [rows](u32 row) { return rows == kLanes ? row : row / 16 * kWarpSize + row % 16; };

  read_shared_matrix(block, op, thread, {input(2), *of_b, field(16, 1) != 0, 0, columns}, b);
  if (op.input(1).wide) {
    read_shared_matrix(block, op, thread, {input(1), *of_a, field(15, 1) != 0, 0, rows}, a);
  } else {
    a.resize(size_t{depth} * rows);
    for (u32 index = 0; index < a.size(); ++index) {
      const u32 bit = index / rows * bits_of(*of_a);
      a[index] = decode_element(*of_a, cell(block, op, AccessKind::Read, thread, input(1) + a_offset,
                                            lane_of(index % rows), bit / 32) >>
                                           bit % 32);
    }
  }
  const u32 d = input(0) + d_offset;
  const auto cell_of_d = [&](u32 row, u32 column) -> u32& {
    return cell(block, op, AccessKind::Write, thread, d, lane_of(row), column);
  };
  sum.assign(size_t{rows} * columns, 0);
  const double scale = 1.0 / (1 << input(5) % 16);
  for (u32 row = 0; input(4) != 0 && row < rows; ++row) {
    for (u32 column = 0; column < columns; ++column)
      sum[row * columns + column] = scale * decode_element(of_d, cell_of_d(row, column));
  }
  add_large_product(block.registers.unit(), depth, field(13, 1) != field(14, 1) ? -1 : 1, a, b, sum);
  for (u32 row = 0; row < rows; ++row) {
    if (op.input_count > 6 && (input(6 + lane_of(row) / 32) >> lane_of(row) % 32 & 1) != 0) continue;
    for (u32 column = 0; column < columns; ++column)
      cell_of_d(row, column) = encode_element(of_d, sum[row * columns + column], field(3, 1) != 0);
  }
}

void multiply(Block& block, const Op& op) {
  block.active().for_each([&](u32 thread) { multiply_for(block, op, thread); });
  block.note_progress(false);
}

// It has 32 bits, as a shared address has.
Address tensor_address(Builder& builder, size_t operand) { return builder.address(operand, Space::Shared); }

void lower_product(Builder& builder) {
  const u32 kind = builder.modifiers.take_choice({"kind::f16", "kind::tf32", "kind::f8f6f4", "kind::i8"});
  builder.modifiers.take_starting("collector::");
  const Address d = tensor_address(builder, 0);
  const Address a = builder.operand(1).kind == ptx::Operand::Kind::Address
                        ? tensor_address(builder, 1)
                        : Address{builder.input(1, Type::B64)};
  const bool has_mask = builder.items(4).size() == 4;
  const size_t flag = has_mask ? 5 : 4;
  Slots in{d.base,
           a.base,
           builder.input(2, Type::B64),
           builder.input(3, Type::B32),
           builder.input(flag, Type::Pred),
           builder.constant(builder.operand_count() > flag + 1 ? builder.literal(flag + 1) : 0)};
  if (has_mask) append_fragment(builder, 4, Element::S32, 4, in);
  Op& op = builder.emit(multiply, {}, in);
  op.detail = kind;
  op.offset = std::bit_cast<i64>(std::array{static_cast<u32>(d.offset), static_cast<u32>(a.offset)});
}

void lower_transfer(Builder& builder, bool loads) {
  Modifiers& modifiers = builder.modifiers;
  constexpr std::array<u32, 5> kRegistersOfShape = {1, 1, 2, 4, 1};
  Transfer form{
      static_cast<Shape>(modifiers.take_choice({"32x32b", "16x64b", "16x128b", "16x256b", "16x32bx2"})),
      modifiers.ignore({"pack::16b", "unpack::16b"})};
  if (form.shape == k16x32bx2) form.second_half = builder.literal(loads ? 2 : 1);
  const u32 count = kRegistersOfShape[form.shape]
                    << modifiers.take_choice({"x1", "x2", "x4", "x8", "x16", "x32", "x64", "x128"});
  const auto items = builder.items(loads ? 0 : builder.operand_count() - 1);
  require(modifiers.take_type() == Type::B32 && items.size() == count && count <= 128);
  const Address where = tensor_address(builder, loads ? 1 : 0);
  Slots in{where.base};
  Slots out;
  for (const ptx::Operand& item : items)
    loads ? out.push_back(builder.temporary(Type::B32)) : in.push_back(builder.value(item, Type::B32));
  Op& op = builder.emit(loads ? transfer<AccessKind::Read> : transfer<AccessKind::Write>, out, in);
  op.offset = where.offset;
  op.detail = std::bit_cast<u32>(form);
  op.effect = Effect::Matrix;
  define_fragment(builder, out);
}

void lower_tcgen05(Builder& builder) {
  enum : u8 { kProduct, kCommit, kLoad, kStore, kAllocate, kDeallocate };
  Modifiers& modifiers = builder.modifiers;
  modifiers.ignore({"cta_group::1"});
  if (modifiers.take_starting("fence::")) return;
  const u32 step = modifiers.take_choice(
      {"mma", "commit", "ld", "st", "alloc", "dealloc", "wait::ld", "wait::st", "relinquish_alloc_permit"});
  if (step == kProduct) return lower_product(builder);
  if (step == kCommit) {
    require(modifiers.take("mbarrier::arrive::one") && modifiers.take_type() == Type::B64);
    return emit_arrival(builder, builder.address(0, modifiers.take_space()));
  }
  gather_warp(builder);
  if (step == kLoad || step == kStore) return lower_transfer(builder, step == kLoad);
  modifiers.ignore({"b32"});
  if (step == kAllocate)
    builder.emit_access(allocate, {}, builder.address(0, modifiers.take_space()), sizeof(u32),
                        {builder.input(1, Type::U32)});
  if (step == kDeallocate)
    builder.emit(deallocate, {}, {builder.input(0, Type::U32), builder.input(1, Type::U32)});
}

constexpr InstructionRow kRows[] = {{"tcgen05", lower_tcgen05}};

}  // namespace

Family tcgen05_instructions() { return kRows; }

}  // namespace cuwhy::engine
