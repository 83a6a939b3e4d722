// PTX ISA, "cp.async.bulk", "cp.reduce.async.bulk" and their `.tensor` forms. One thread moves many bytes,
// and here it does so at once.
#include <fmt/core.h>

#include <atomic>
#include <cstring>

#include "virtual_gpu/engine/execution/access.h"
#include "virtual_gpu/engine/instructions/families.h"
#include "virtual_gpu/engine/instructions/lanewise.h"
#include "virtual_gpu/engine/instructions/mbarrier.h"
#include "virtual_gpu/engine/instructions/small_floats.h"
#include "virtual_gpu/engine/tensor_map.h"

namespace cuwhy::engine {
namespace {

constexpr u32 kUnit = 16;  // Of addresses and sizes.
constexpr u32 kLargestBox = 256;

enum Reduction : u8 { kNone, kAdd, kMinimum, kMaximum, kAnd, kOr, kXor };

// In `Op::detail`.
struct Form {
  Reduction reduction = kNone;
  u8 type = 0;  // Of a reduction that has no tensor map.
  bool multicasts = false;
  bool stores = false;  // From shared memory to a tensor.
};

template <class T>
T reduced(T old, T value, Reduction how) {
  if (how == kAdd) return static_cast<T>(old + value);
  if (how == kMinimum || how == kMaximum) return (value < old) == (how == kMinimum) ? value : old;
  if constexpr (std::is_integral_v<T>)
    return how == kAnd ? old & value : how == kOr ? old | value : old ^ value;
  return old;
}

template <class Word, class Combine>
void reduce_words(u8* to, const u8* from, u32 size, Combine combine) {
  for (u32 at = 0; at + sizeof(Word) <= size; at += sizeof(Word)) {
    Word value;
    std::memcpy(&value, from + at, sizeof value);
    const std::atomic_ref<Word> cell(*reinterpret_cast<Word*>(to + at));
    for (Word old = cell.load(); !cell.compare_exchange_weak(old, combine(old, value));) {
    }
  }
}

void put(u8* to, const u8* from, u32 size, Reduction how, u8 type) {
  const auto as = [&]<class T>(T) {
    reduce_words<T>(to, from, size, [how](T a, T b) { return reduced(a, b, how); });
  };
  const auto as_halves = [&](auto decode, auto encode) {
    reduce_words<u16>(to, from, size,
                      [&](u16 a, u16 b) -> u16 { return encode(reduced(decode(a), decode(b), how)); });
  };
  if (how == kNone) return static_cast<void>(std::memmove(to, from, size));
  // A signed sum wraps as an unsigned one does.
  if (how == kAdd && (type == TensorMap::S32 || type == TensorMap::S64)) --type;
  // clang-format off
  switch (type) {
    case TensorMap::U8: return as(u8{});
    case TensorMap::U16: return as(u16{});
    case TensorMap::U32: return as(u32{});
    case TensorMap::S32: return as(i32{});
    case TensorMap::U64: return as(u64{});
    case TensorMap::S64: return as(i64{});
    case TensorMap::F16: return as_halves(from_half, to_half);
    case TensorMap::BF16: return as_halves(from_bfloat, to_bfloat);
    case TensorMap::F64: return as(double{});
    default: return as(float{});
  }
  // clang-format on
}

// One thread's copy. The inputs are two generic addresses and a mask of blocks, then the size or the
// coordinates, and last the mbarrier if there is one.
class Copy {
 public:
  Copy(Block& block, const Op& op, u32 lane)
      : block_(block), op_(op), lane_(lane), form_(std::bit_cast<Form>(op.detail)) {}

  // These return the bytes that arrive in each block.
  u32 move_bytes() const {
    const auto size = static_cast<u32>(input(3));
    if (size % kUnit != 0) reject(fmt::format("a bulk copy of {} bytes, which is no multiple of 16", size));
    if (size == 0) return 0;
    const u8* from = locate(AccessKind::Read, input(1), size, kUnit);
    for_each_copy_of(input(0), [&](u64 to) {
      put(locate(writing(), to, size, kUnit), from, size, form_.reduction, form_.type);
    });
    return size;
  }

  u32 move_box(u32 axes) const {
    const TensorMap map = read_map(axes);
    const u32 row_bytes = map.box[0] * TensorMap::kTypeSizes[map.type];
    locate(form_.stores ? AccessKind::Read : AccessKind::Write, input(0), kUnit, 128);
    std::array<u32, TensorMap::kMostAxes> at{};
    for (u32 moved = 0;; moved += row_bytes) {
      move_row(map, at, moved, row_bytes);
      u32 axis = 1;
      for (; axis < axes && (at[axis] += map.steps[axis]) >= map.box[axis]; ++axis) at[axis] = 0;
      if (axis == axes) return moved + row_bytes;
    }
  }

  template <class Visit>
  void for_each_copy_of(u64 address, Visit visit) const {
    if (!form_.multicasts) return visit(address);
    const u32 own = rank_in_cluster(block_.config(), block_.index());
    if (block_.memory.is_remote(address)) address -= shared_array_at(address) / kArraysOfRank * kRankPitch;
    for_each_bit(static_cast<u16>(input(2)),
                 [&](u32 rank) { visit(rank == own ? address : address + (rank + 1) * kRankPitch); });
  }

  u64 input(u32 number) const { return block_.registers.value(op_.input(number), lane_); }

 private:
  AccessKind writing() const { return form_.reduction == kNone ? AccessKind::Write : AccessKind::Atomic; }
  u8* locate(AccessKind kind, u64 address, u32 size, u32 alignment) const {
    return locate_bytes(block_, op_, kind, address, size, alignment, lane_);
  }
  [[noreturn]] void reject(std::string why) const { reject_operand(block_, op_, lane_, std::move(why)); }

  TensorMap read_map(u32 axes) const {
    TensorMap map;
    std::memcpy(&map, locate(AccessKind::Read, input(1), TensorMap::kBytes, 64), sizeof map);
    if (map.last_axis + 1U != axes)
      reject(fmt::format("{} coordinates for a tensor map of rank {}", axes, map.last_axis + 1));
    for (u32 axis = 0; axis < axes; ++axis) {
      if (map.box[axis] - 1 >= kLargestBox || (axis > 0 && map.steps[axis] - 1 >= 8))
        reject("a tensor map that nothing has encoded, or whose box is out of range");
    }
    if (map.type >= TensorMap::kTypeSizes.size() || map.interleave != 0 || map.swizzle > 3 ||
        map.swizzle_atom > 1)
      stop_at_unsupported(
          block_, op_, lane_,
          "a tensor map that is interleaved, packs elements of under a byte, or has a rare swizzle");
    const u32 row_bytes = map.box[0] * TensorMap::kTypeSizes[map.type];
    if (row_bytes % kUnit != 0)
      reject(
          fmt::format("a tensor map whose box has rows of {} bytes, which is no multiple of 16", row_bytes));
    if (map.swizzle != 0 && row_bytes != kUnit << map.swizzle)
      stop_at_unsupported(block_, op_, lane_, "a tensor map whose box is not as wide as its swizzle");
    return map;
  }

  // What lies outside the tensor's own sizes is filled or dropped. The rest must lie in its allocation.
  void move_row(const TensorMap& map, const std::array<u32, TensorMap::kMostAxes>& at, u32 offset,
                u32 row_bytes) const {
    const u32 element = TensorMap::kTypeSizes[map.type];
    const i64 start = static_cast<i32>(input(3));
    const i64 first = std::max<i64>(start, 0);
    i64 count = std::min<i64>(start + map.box[0], map.sizes[0]) - first;
    u64 address = map.address + first * element;
    for (u32 axis = 1; axis <= map.last_axis; ++axis) {
      const i64 index = static_cast<i32>(input(3 + axis)) + i64{at[axis]};
      if (index < 0 || index >= map.sizes[axis]) count = 0;
      address += index * map.strides[axis - 1];
    }
    const u32 size = std::max<i64>(count, 0) * element;
    const u32 skipped = size == 0 ? 0 : (first - start) * element;
    const auto unit_at = [&](u64 base, u32 byte) {
      return swizzled(base + offset + byte, kUnit << map.swizzle,
                      map.swizzle == 3 ? kUnit << map.swizzle_atom : kUnit);
    };
    std::array<u8, kLargestBox * sizeof(u64)> row;
    if (form_.stores) {
      if (size == 0) return;
      for (u32 byte = 0; byte < row_bytes; byte += kUnit)
        std::memcpy(&row[byte], locate(AccessKind::Read, unit_at(input(0), byte), kUnit, kUnit), kUnit);
      return put(locate(writing(), address, size, element), &row[skipped], size, form_.reduction, map.type);
    }
    // All bits set is a NaN of every type.
    std::memset(row.data(), map.fills_with_nan != 0 ? 0xFF : 0, row_bytes);
    if (size != 0) std::memcpy(&row[skipped], locate(AccessKind::Read, address, size, element), size);
    for_each_copy_of(input(0), [&](u64 base) {
      for (u32 byte = 0; byte < row_bytes; byte += kUnit)
        std::memcpy(locate(AccessKind::Write, unit_at(base, byte), kUnit, kUnit), &row[byte], kUnit);
    });
  }

  Block& block_;
  const Op& op_;
  u32 lane_;
  Form form_;
};

// `offset` is the number of a tensor's axes, or 0.
void copy(Block& block, const Op& op) {
  block.active().for_each([&](u32 lane) {
    const Copy work(block, op, lane);
    block.registers.write_lane(op.output(), lane,
                               op.offset == 0 ? work.move_bytes() : work.move_box(op.offset));
  });
  block.note_progress(op.ordering.queue == Queue::BulkCopies);
}

// Inputs: the mbarrier, the bytes and the mask of blocks.
void complete(Block& block, const Op& op) {
  block.active().for_each([&](u32 lane) {
    const Copy work(block, op, lane);
    work.for_each_copy_of(work.input(0),
                          [&](u64 mbarrier) { complete_bytes(block, op, mbarrier, work.input(1), lane); });
  });
}

u8 take_reduced_type(Modifiers& modifiers) {
  constexpr std::array kTypes = {TensorMap::U32, TensorMap::U32, TensorMap::S32, TensorMap::U64,
                                 TensorMap::U64, TensorMap::S64, TensorMap::F16, TensorMap::BF16,
                                 TensorMap::F32, TensorMap::F64};
  return kTypes.at(
      modifiers.take_choice({"b32", "u32", "s32", "b64", "u64", "s64", "f16", "bf16", "f32", "f64"}));
}

}  // namespace

void lower_bulk_copy(Builder& builder) {
  Modifiers& modifiers = builder.modifiers;
  if (modifiers.take("commit_group")) return emit_commit(builder, Queue::BulkCopies);
  modifiers.ignore({"read", "tile", "L2::cache_hint", "noftz", "cta_group::1"});
  if (modifiers.take("wait_group")) return emit_await(builder, Queue::BulkCopies, builder.literal(0));
  if (modifiers.take("prefetch")) {
    modifiers = {};
    return;
  }
  const u32 axes = modifiers.take("tensor") ? 1 + modifiers.take_choice({"1d", "2d", "3d", "4d", "5d"}) : 0;
  const Space to = modifiers.take_space();
  const Space from = modifiers.take_space();
  const bool has_mbarrier = modifiers.take_choice({"bulk_group", "mbarrier::complete_tx::bytes"}) == 1;
  Form form{.multicasts = modifiers.take("multicast::cluster"), .stores = to == Space::Global};
  if (modifiers.take("reduce")) {
    form.reduction =
        static_cast<Reduction>(1 + modifiers.take_choice({"add", "min", "max", "and", "or", "xor"}));
    if (axes == 0) form.type = take_reduced_type(modifiers);
  }
  const size_t mbarrier_at = axes == 0 ? 3 : 2;
  const Slot mask = form.multicasts ? builder.input(mbarrier_at + 1, Type::U32) : Slot{};
  Slots in;
  if (axes == 0) {
    in = {generic_address(builder, builder.address(0, to)),
          generic_address(builder, builder.address(1, from)), mask, builder.input(2, Type::U32)};
  } else {
    const auto tensor = builder.items(form.stores ? 0 : 1);
    require(tensor.size() == 2 && tensor[1].items.size() == axes);
    in = {generic_address(builder, builder.address(form.stores ? 1 : 0, Space::Shared)),
          builder.value(tensor[0], Type::U64), mask};
    for (const ptx::Operand& coordinate : tensor[1].items) in.push_back(builder.value(coordinate, Type::S32));
  }
  if (has_mbarrier) in.push_back(generic_address(builder, builder.address(mbarrier_at, Space::Shared)));
  const Slot bytes = builder.temporary(Type::U32);
  Op& op = builder.emit(copy, {bytes}, in);
  op.offset = axes;
  op.detail = std::bit_cast<u32>(form);
  op.ordering.strong = form.reduction != kNone;
  op.ordering.queue = has_mbarrier ? Queue::Mbarrier : Queue::BulkCopies;
  if (!has_mbarrier) return;
  Op& completion = builder.emit(complete, {}, {in.back(), bytes, mask});
  completion.detail = std::bit_cast<u32>(form);
  completion.ordering = {.strong = true, .releases = true, .block_scope = true};
}

}  // namespace cuwhy::engine
