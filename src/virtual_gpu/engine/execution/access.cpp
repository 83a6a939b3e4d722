#include "virtual_gpu/engine/execution/access.h"

#include <algorithm>
#include <cstring>

#include "virtual_gpu/engine/windows.h"

namespace cuwhy::engine {
namespace {

// PyTorch's allocator rounds sizes up to this, so its kernels have never had to care about less.
constexpr u64 kFurthestDeadRead = 512;

struct Translation {
  u64 to_offset;  // Added to an address register, gives the offset in the region.
  u64 last_offset;
  u64 size_bits;
  u64 region_address;
  u8* data;
};

constexpr u64 kLongestNarrowRegion = ~0U >> 1;

// A full warp's shared addresses, at twice the lanes to a vector. True if they form a row.
bool translate_narrow_warp(const u32* addresses, const Translation& to, u8** pointers, u64& outside,
                           u64& low_bits) {
  const u32 row_start = addresses[0];
  u32 beyond = 0;
  u32 any_bits = 0;
  u32 off_row = 0;
  CUWHY_INDEPENDENT_LANES
  for (size_t lane = 0; lane < kWarpSize; ++lane) {
    const u32 offset = addresses[lane] + static_cast<u32>(to.to_offset);
    beyond |= offset | (static_cast<u32>(to.last_offset) - offset);
    any_bits |= offset + static_cast<u32>(to.region_address);
    off_row |= addresses[lane] ^ (row_start + (kLaneNumbers<u32>[lane] << static_cast<u32>(to.size_bits)));
    pointers[lane] = std::bit_cast<u8*>(std::bit_cast<u64>(to.data) + offset);
  }
  outside |= u64{beyond} << 32;
  low_bits |= any_bits;
  return off_row == 0;
}

// Sets `pointers` for all active lanes, and `rows`. False if any lane is outside the region or misaligned.
template <class Address>
bool translate(const void* lanes, const ActiveLanes* active, const Translation* given, u8** pointers,
               u32* rows) {
  constexpr int kFewestForVectors = 4;
  const Translation to = *given;
  const auto* addresses = static_cast<const Address*>(lanes);
  const auto data = std::bit_cast<u64>(to.data);
  u64 outside = 0;
  u64 low_bits = 0;
  const auto translate_lane = [&](size_t lane, u64 counts) {
    const u64 offset = static_cast<Address>(addresses[lane] + static_cast<Address>(to.to_offset));
    outside |= (offset | (to.last_offset - offset)) & counts;
    low_bits |= (offset + to.region_address) & counts;
    pointers[lane] = std::bit_cast<u8*>(data + offset);
  };
  for (size_t warp = active->first_warp; warp < active->end_warp; ++warp) {
    const u64 bits = active->mask.warps[warp];
    const size_t first = warp * kWarpSize;
    if (std::popcount(bits) < kFewestForVectors) {
      for_each_bit(bits, [&](u32 bit) { translate_lane(first + bit, ~u64{0}); });
      continue;
    }
    if (sizeof(Address) == sizeof(u32) && bits == kFullWarp && to.last_offset <= kLongestNarrowRegion) {
      *rows |= u32{translate_narrow_warp(static_cast<const u32*>(lanes) + first, to, pointers + first,
                                         outside, low_bits)}
               << warp;
      continue;
    }
    const u64 lowest = std::countr_zero(bits);
    const u64 row_start = addresses[first + lowest] - (lowest << to.size_bits);
    u64 off_row = 0;
    CUWHY_INDEPENDENT_LANES
    for (size_t lane = 0; lane < kWarpSize; ++lane) {
      const u64 counts = (bits & kLaneBits<u64>[lane]) == 0 ? 0 : ~u64{0};
      off_row |= (addresses[first + lane] ^ (row_start + (kLaneNumbers<u64>[lane] << to.size_bits))) & counts;
      translate_lane(first + lane, counts);
    }
    if (off_row == 0) *rows |= 1U << warp;
  }
  return static_cast<i64>(outside) >= 0 && low_bits % (u64{1} << to.size_bits) == 0;
}

u64 generic_address(const AccessPattern& pattern, u64 held) {
  const u64 address = (pattern.address.wide ? held : static_cast<u32>(held)) + pattern.offset;
  return pattern.space == Space::Shared ? kSharedWindow + static_cast<u32>(address) : address;
}

u64 window_or_zero(u64 address) { return is_in_window(address) ? window_of(address) : 0; }

bool holds_all_lanes(const Region& region, u64 base, u64 stride_bits, const Reach& reach, u32 size) {
  return ((base | stride_bits) & (size - 1)) == 0 &&
         region.contains(base + reach.low, reach.high - reach.low + size);
}

bool locate_strided(const Block& block, const AccessPattern& pattern, const Region& region, u64 first,
                    Targets& targets) {
  const Affine& address = block.registers[pattern.address].value;
  const u64 base = first - (address.at(block.active().first_lane()) - address.base);
  const Reach reach = reach_of(address, block.active());
  if (!holds_all_lanes(region, base, address.per_lane | address.per_warp, reach, pattern.size)) return false;
  targets.strided = true;
  targets.base = region.pointer(base, 0);
  targets.per_lane = address.per_lane + static_cast<i64>(region.lane_pitch);
  targets.per_warp = address.per_warp + static_cast<i64>(region.lane_pitch * kWarpSize);
  return true;
}

bool locate_in_region(Block& block, const AccessPattern& pattern, const Region& region, Targets& targets) {
  if (region.size < pattern.size) return false;
  const Translation to{pattern.offset - region.address, region.size - pattern.size,
                       static_cast<u64>(std::countr_zero(pattern.size)), region.address, region.data};
  const auto& variants =
      pattern.address.wide ? Vectorized<translate<u64>>::kVariants : Vectorized<translate<u32>>::kVariants;
  u32 rows = 0;
  if (!variants[static_cast<size_t>(block.registers.unit())](
          block.registers.lanes(pattern.address), &block.active(), &to, block.pointers.data(), &rows)) {
    return false;
  }
  if (region.lane_pitch == 0) {
    targets.rows = rows;
  } else {
    block.active().for_each([&](u32 lane) { block.pointers[lane] += lane * region.lane_pitch; });
  }
  return true;
}

Fault describe(const Block& block, const Op& op, const AccessPattern& pattern, u32 lane, u64 address,
               u32 size, const Region& region) {
  const bool inside = region.contains(address, size);
  Fault fault = block.fault_at(op, inside ? Fault::Kind::Misaligned : Fault::Kind::BadAddress, lane);
  fault.access = pattern.kind;
  fault.space = pattern.space;
  fault.address = address;
  fault.size = size;
  fault.alignment = pattern.size;
  return fault;
}

// Atomics on bytes and halves are written as a load and a compare-and-swap of the aligned word around them,
// which may reach past the end. That is sound as long as the bytes out there are put back as they were.
bool is_narrow_atomic(const Block& block, const Op& op, u32 lane, u64 address, const Region& region) {
  if (op.size != 4 || !region.contains(address, 1)) return false;
  // PyTorch adds to one half through a pair whose other half is 0.
  if (op.opcode == Opcode::Atomic && op.effect == Effect::Accumulate &&
      (is_half(op.type) || is_bfloat(op.type)))
    return region.contains(address, 2) &&
           static_cast<u32>(block.registers.value(op.input(1), lane)) >> 16 == 0;
  if (is_word_swap(op)) {
    const u64 changed_bits =
        block.registers.value(op.input(1), lane) ^ block.registers.value(op.input(2), lane);
    return changed_bits >> 8 * (region.address + region.size - address) == 0;
  }
  const auto swaps_same_word = [&op](const Op& other) {
    return is_word_swap(other) && other.input(0).index == op.input(0).index && other.offset == op.offset;
  };
  const auto& ops = block.program().ops;
  return op.opcode == Opcode::Load && !op.input(0).transient &&
         std::any_of(ops.begin(), ops.end(), swaps_same_word);
}

// The lanes use several regions, or some use none.
void locate_each(Block& block, const Op& op, const AccessPattern& pattern) {
  std::vector<std::pair<Fault, Region>> failures;
  bool may_be_dead = op.opcode == Opcode::Load;
  Region region;
  block.active().for_each([&](u32 lane) {
    const u64 address = address_of(block, pattern, lane);
    if (!region.contains(address, pattern.size))
      region = block.memory.region_at(address, pattern.space, pattern.kind);
    const bool aligned = address % pattern.size == 0;
    if (aligned &&
        (region.contains(address, pattern.size) || is_narrow_atomic(block, op, lane, address, region))) {
      block.pointers[lane] = region.pointer(address, lane);
      return;
    }
    may_be_dead &=
        aligned && region.address != 0 && address - region.address < region.size + kFurthestDeadRead;
    failures.emplace_back(describe(block, op, pattern, lane, address, pattern.size, region), region);
  });
  for (auto& [fault, owner] : failures) {
    fault.threads = failures.size();
    if (!may_be_dead) throw fault;
    const u64 valid = owner.size - std::min(owner.size, fault.address - owner.address);
    auto& staged = block.staging[fault.thread];
    staged = {};
    if (valid > 0) std::memcpy(staged.data(), owner.pointer(fault.address, fault.thread), valid);
    block.pointers[fault.thread] = staged.data();
    block.dead_reads.follow(block, op, fault, valid);
  }
}

// A flag, an mbarrier's arrival, or a copy that ends at one.
void note_signal(Block& block, const Op& op, AccessKind kind) {
  if (block.lanes.any_after_grid_wait(block.active().mask) && kind != AccessKind::Read &&
      (op.ordering.strong || op.opcode == Opcode::Other))
    block.lanes.grid_wait_is_signalled = true;
}

void tell_bytes(Block& block, const Op& op, const AccessPattern& pattern) {
  if (!pattern.address.wide) return;
  const Feeds::Manner manner{pattern.kind, op.polls};
  const u32 waited = block.lanes.after_grid_wait;
  if (const Register& held = block.registers[pattern.address]; held.shape != kVector) {
    const Affine address{held.value.base + pattern.offset, held.value.per_lane, held.value.per_warp};
    return block.feeds.tell(address, block.active(), pattern.size, manner, waited);
  }
  block.feeds.tell(block.registers.lanes<u64>(pattern.address), block.active(), pattern.offset, pattern.size,
                   manner, waited);
}

void tell_bytes_of_lane(Block& block, const Stripes& stripes, u32 lane, Feeds::Manner manner) {
  if (block.feeds.are_wanted() && !is_in_window(stripes.begin))
    block.feeds.tell(stripes, lane, manner, block.lanes.after_grid_wait);
}

// False if the checker wants the interpreter to make the access.
[[gnu::noinline, gnu::flatten]] bool tell_planned(Block& block, const StridedAccess& access,
                                                  const Region& region, u64 start) {
  const AccessPattern& pattern = access.pattern;
  if (Checker* checker = block.checker()) {
    const Targets targets{true, access.window == 0, region.pointer(start, 0), access.per_lane,
                          access.per_warp};
    const ActiveLanes running = std::exchange(block.registers.active, access.active);
    const bool passes =
        checker->previews_load(block, *access.op, {pattern.kind, pattern.size, region, targets});
    block.registers.active = running;
    if (!passes) return false;
  }
  if (access.window == 0 && block.feeds.are_wanted()) {
    block.feeds.tell(Affine{start, access.per_lane, access.per_warp}, access.active, pattern.size,
                     {pattern.kind}, block.lanes.after_grid_wait);
  }
  return true;
}

void tell_checker_of_lane(Block& block, const Op& op, AccessKind kind, u32 lane, const Region& region,
                          u64 address, u32 size) {
  if (!region.contains(address, 1)) return;
  const auto inside = static_cast<u32>(std::min<u64>(size, region.address + region.size - address));
  const Targets target{.strided = true, .base = region.pointer(address, lane)};
  block.checker()->accessing(block, op, {kind, inside, region, target, lane});
}

void tell_checker_of_each(Block& block, const Op& op, const AccessPattern& pattern) {
  block.active().for_each([&](u32 lane) {
    const u64 address = address_of(block, pattern, lane);
    const Region region = block.memory.region_at(address, pattern.space, pattern.kind);
    tell_checker_of_lane(block, op, pattern.kind, lane, region, address, pattern.size);
  });
}

Targets find_targets(Block& block, const Op& op, const AccessPattern& pattern) {
  const u64 first = address_of(block, pattern, block.active().first_lane());
  const Region region = block.memory.region_at(first, pattern.space, pattern.kind);
  Targets targets{.global = !is_in_window(first), .pointers = block.pointers.data()};
  const bool affine = block.registers[pattern.address].shape != kVector;
  if ((affine && locate_strided(block, pattern, region, first, targets)) ||
      locate_in_region(block, pattern, region, targets)) {
    if (Checker* checker = block.checker())
      checker->accessing(block, op, {pattern.kind, pattern.size, region, targets});
    return targets;
  }
  locate_each(block, op, pattern);
  if (block.checker() != nullptr) tell_checker_of_each(block, op, pattern);
  targets.global = pattern.space != Space::Shared;
  return targets;
}

[[noreturn]] void stop(Fault fault, std::string text) {
  fault.text = std::move(text);
  throw fault;
}

}  // namespace

u64 address_of(const Block& block, const AccessPattern& pattern, u32 lane) {
  return generic_address(pattern, block.registers.value(pattern.address, lane));
}

StridedAccess plan_strided(const Program& program, const Op& op, const Affine& address,
                           const ActiveLanes& active) {
  const AccessPattern pattern =
      pattern_of(op, op.opcode == Opcode::Load ? AccessKind::Read : AccessKind::Write);
  const u64 held = address.at(active.first_lane());
  const u64 window = window_or_zero(generic_address(pattern, held));
  const i64 pitch = window == kLocalWindow ? program.frame_bytes : 0;
  return {.op = &op,
          .pattern = pattern,
          .to_first_lane = held - address.base,
          .reach = reach_of(address, active),
          .stride_bits = static_cast<u64>(address.per_lane | address.per_warp),
          .window = window,
          .per_lane = address.per_lane + pitch,
          .per_warp = address.per_warp + pitch * kWarpSize,
          .active = active};
}

// Nothing can be thrown through compiled code. The interpreter will meet the same failure.
u8* locate_planned(Block* block, const StridedAccess* access, u64 base) noexcept try {
  const AccessPattern& pattern = access->pattern;
  const u64 first = generic_address(pattern, base + access->to_first_lane);
  if (window_or_zero(first) != access->window) return nullptr;
  const Region region = block->memory.region_at(first, pattern.space, pattern.kind);
  const u64 start = first - access->to_first_lane;
  if (!holds_all_lanes(region, start, access->stride_bits, access->reach, pattern.size)) return nullptr;
  const bool tells =
      access->window != kParamWindow && (block->checker() != nullptr || block->feeds.are_wanted());
  return !tells || tell_planned(*block, *access, region, start) ? region.pointer(start, 0) : nullptr;
} catch (...) {
  return nullptr;
}

Targets locate(Block& block, const Op& op, const AccessPattern& pattern) {
  const Targets targets = find_targets(block, op, pattern);
  note_signal(block, op, pattern.kind);
  if (targets.global && block.feeds.are_wanted()) tell_bytes(block, op, pattern);
  return targets;
}

u8* locate_lane(Block& block, const Op& op, const AccessPattern& pattern, u32 lane, u32 size, i64 skip) {
  const u64 address = address_of(block, pattern, lane) + skip;
  const Region region = block.memory.region_at(address, pattern.space, pattern.kind);
  if (address % pattern.size != 0 || !region.contains(address, size)) {
    throw describe(block, op, pattern, lane, address, size, region);
  }
  tell_bytes_of_lane(block, {address, size}, lane, {pattern.kind, op.polls});
  if (block.checker() != nullptr) tell_checker_of_lane(block, op, pattern.kind, lane, region, address, size);
  return region.pointer(address, lane);
}

u8* locate_bytes(Block& block, const Op& op, AccessKind kind, u64 address, u32 size, u32 alignment,
                 u32 lane) {
  const Region region = block.memory.region_at(address, Space::Generic, kind);
  if (address % alignment != 0 || !region.contains(address, size))
    throw describe(block, op, {.size = alignment, .kind = kind}, lane, address, size, region);
  u8* const bytes = region.pointer(address, lane);
  note_signal(block, op, kind);
  tell_bytes_of_lane(block, {address, size}, lane, {kind});
  // A checker takes aligned powers of two.
  for (u32 done = 0; block.checker() != nullptr && done < size;) {
    const u32 piece = std::min(std::bit_floor(size - done), 1U << std::countr_zero((address + done) | 16));
    tell_checker_of_lane(block, op, kind, lane, region, address + done, piece);
    done += piece;
  }
  if (kind != AccessKind::Write) block.dead_reads.use(block, op, bytes, size);
  if (kind == AccessKind::Write) block.dead_reads.overwrite(bytes, size);
  return bytes;
}

u8* locate_stripes(Block& block, const AccessPattern& pattern, u32 lane, const Stripes& stripes) {
  if (block.checker() != nullptr || block.dead_reads.rest_in_memory()) return nullptr;
  const Region region = block.memory.region_at(stripes.begin, pattern.space, pattern.kind);
  if (!region.contains(stripes.begin, stripes.end() - stripes.begin)) return nullptr;
  tell_bytes_of_lane(block, stripes, lane, {pattern.kind});
  return region.pointer(stripes.begin, lane);
}

void reject_operand(const Block& block, const Op& op, u32 lane, std::string why) {
  stop(block.fault_at(op, Fault::Kind::BadOperand, lane), std::move(why));
}

void overflow_stack(const Block& block, const Op& op, u32 lane, std::string how) {
  stop(block.fault_at(op, Fault::Kind::StackOverflow, lane), std::move(how));
}

void stop_at_unsupported(const Block& block, const Op& op, u32 lane, std::string what) {
  stop(block.fault_at(op, Fault::Kind::Unsupported, lane), std::move(what));
}

}  // namespace cuwhy::engine
