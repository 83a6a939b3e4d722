// PTX ISA, "tensormap.replace" and "tensormap.cp_fenceproxy": a kernel makes a tensor map of its own.
#include <cstddef>
#include <cstring>

#include "virtual_gpu/engine/execution/access.h"
#include "virtual_gpu/engine/instructions/families.h"
#include "virtual_gpu/engine/tensor_map.h"

namespace cuwhy::engine {
namespace {

struct Field {
  std::string_view name;
  u32 offset;
  Type type;
  u32 count = 1;
};

constexpr Field kFields[] = {
    {"global_address", offsetof(TensorMap, address), Type::B64},
    {"rank", offsetof(TensorMap, last_axis), Type::B8},
    {"box_dim", offsetof(TensorMap, box), Type::B32, TensorMap::kMostAxes},
    {"global_dim", offsetof(TensorMap, sizes), Type::B32, TensorMap::kMostAxes},
    {"global_stride", offsetof(TensorMap, strides), Type::B64, TensorMap::kMostAxes - 1},
    {"element_stride", offsetof(TensorMap, steps), Type::B32, TensorMap::kMostAxes},
    {"elemtype", offsetof(TensorMap, type), Type::B8},
    {"interleave_layout", offsetof(TensorMap, interleave), Type::B8},
    {"swizzle_mode", offsetof(TensorMap, swizzle), Type::B8},
    {"swizzle_atomicity", offsetof(TensorMap, swizzle_atom), Type::B8},
    {"fill_mode", offsetof(TensorMap, fills_with_nan), Type::B8},
};

void lower_replace(Builder& builder) {
  Modifiers& modifiers = builder.modifiers;
  require(modifiers.take("tile") && modifiers.take("b1024"));
  modifiers.take_type();
  Address where = builder.address(0, modifiers.take_space());
  for (const Field& field : kFields) {
    if (!modifiers.take(field.name)) continue;
    const u64 axis = field.count > 1 ? builder.literal(1) : 0;
    // CUTLASS also sets a stride beyond the last.
    if (axis >= field.count) return;
    where.offset += field.offset + axis * size_of(field.type);
    return emit_store(builder, where, field.type, {builder.input(builder.operand_count() - 1, field.type)});
  }
  throw UnknownForm{};
}

// Inputs: the global address and the shared one. A warp makes one copy.
void publish(Block& block, const Op& op) {
  const ActiveLanes& active = block.active();
  for (u32 warp = active.first_warp; warp < active.end_warp; ++warp) {
    if (active.mask.warps[warp] == 0) continue;
    const u32 lane = warp * kWarpSize + std::countr_zero(active.mask.warps[warp]);
    const u64 from = address_of(block, {op.input(1), static_cast<i32>(op.detail), Space::Shared}, lane);
    const u64 to = address_of(block, {op.input(0), op.offset, Space::Global}, lane);
    constexpr u32 kBytes = TensorMap::kBytes;
    const u8* source = locate_bytes(block, op, AccessKind::Read, from, kBytes, kBytes, lane);
    std::memmove(locate_bytes(block, op, AccessKind::Write, to, kBytes, kBytes, lane), source, kBytes);
  }
  block.note_progress(true);
}

void lower_tensormap(Builder& builder) {
  if (builder.modifiers.take_choice({"replace", "cp_fenceproxy"}) == 0) return lower_replace(builder);
  builder.modifiers = {};
  const Address to = builder.address(0, Space::Global);
  const Address from = builder.address(1, Space::Shared);
  builder.gather(builder.constant(kFullWarp), BasicBlock::Gather::SyncWarp);
  Op& op = builder.emit(publish, {}, {to.base, from.base});
  op.offset = to.offset;
  op.detail = from.offset;
}

constexpr InstructionRow kRows[] = {{"tensormap", lower_tensormap}};

}  // namespace

Family tensormap_instructions() { return kRows; }

}  // namespace cuwhy::engine
