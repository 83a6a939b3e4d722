// Checks the addresses of an access and finds the bytes behind them. No instruction touches memory
// in any other way, which is why no kernel can harm the process.
#pragma once

#include "virtual_gpu/engine/execution/block.h"

namespace cuwhy::engine {

struct AccessPattern {
  Slot address;
  i64 offset = 0;
  Space space{};
  u32 size = 0;  // A power of two, and the alignment too.
  AccessKind kind{};
};

inline AccessPattern pattern_of(const Op& op, AccessKind kind) {
  return {op.input(0), op.offset, op.space, op.size, kind};
}

// Where each active lane's bytes are: at regular strides, or else in the block's `pointers`.
struct Targets {
  bool strided = false;
  bool global = false;  // Some may be in global memory.
  u8* base = nullptr;
  i64 per_lane = 0;
  i64 per_warp = 0;
  u8* const* pointers = nullptr;
  u32 rows = 0;  // A bit for each warp whose active lanes' pointers lie as in a row of 32 accesses.

  bool uniform() const { return strided && (per_lane | per_warp) == 0; }
  u8* at(u32 lane) const {
    return strided ? base + per_lane * (lane % kWarpSize) + per_warp * (lane / kWarpSize) : pointers[lane];
  }
};

// Whether a warp's addresses or pointers lie `size` apart.
template <class Address>
bool follow_one_another(const Address* lanes, u64 size) {
  if (lanes[kWarpSize - 1] != lanes[0] + size * (kWarpSize - 1)) return false;
  bool all = true;
  for (size_t lane = 1; lane < kWarpSize; ++lane) all &= lanes[lane] == lanes[0] + lane * size;
  return all;
}

// An access within one region, as a Checker is told of it.
struct MemoryAccess {
  static constexpr u32 kAllActive = ~0U;

  AccessKind kind{};
  u32 size = 0;  // For each lane. Less than the op's where it reaches past the region.
  Region region;
  Targets targets;
  u32 lane = kAllActive;

  // From `region.data`, so each lane's copy of a local array has offsets of its own.
  u64 offset(u32 of_lane) const { return targets.at(of_lane) - region.data; }
};

// An access whose strides and lanes stay the same from block to block.
struct StridedAccess {
  const Op* op = nullptr;
  AccessPattern pattern;
  u64 to_first_lane = 0;
  Reach reach;
  u64 stride_bits = 0;
  u64 window = 0;    // 0 for global memory.
  i64 per_lane = 0;  // Of the bytes, which differs from that of the addresses in local memory.
  i64 per_warp = 0;
  ActiveLanes active;
};

StridedAccess plan_strided(const Program& program, const Op& op, const Affine& address,
                           const ActiveLanes& active);
// Where lane 0's bytes would be, given the address's base. Null where `locate` is needed. The observer and
// the checker are told, and may be told again.
u8* locate_planned(Block* block, const StridedAccess* access, u64 base) noexcept;

// The generic address that a lane uses.
u64 address_of(const Block& block, const AccessPattern& pattern, u32 lane);

// Throws a Fault, except for a load just past an allocation, which the block's DeadReads takes on.
Targets locate(Block& block, const Op& op, const AccessPattern& pattern);

// The same for one lane, and `size` bytes that start `skip` bytes after the pattern's address.
u8* locate_lane(Block& block, const Op& op, const AccessPattern& pattern, u32 lane, u32 size, i64 skip = 0);
// For an instruction that computes its addresses itself: `size` bytes at a generic address, on behalf of a
// lane.
u8* locate_bytes(Block& block, const Op& op, AccessKind kind, u64 address, u32 size, u32 alignment, u32 lane);

// For many elements at once. Null if one is out of bounds, or if each must be located for someone who
// listens.
u8* locate_stripes(Block& block, const AccessPattern& pattern, u32 lane, const Stripes& stripes);

// Throws the fault for an operand that a GPU would reject.
[[noreturn]] void reject_operand(const Block& block, const Op& op, u32 lane, std::string why);
[[noreturn]] void overflow_stack(const Block& block, const Op& op, u32 lane, std::string how);
// For an operand that we cannot execute.
[[noreturn]] void stop_at_unsupported(const Block& block, const Op& op, u32 lane, std::string what);

}  // namespace cuwhy::engine
