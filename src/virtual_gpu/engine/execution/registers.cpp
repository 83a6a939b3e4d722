#include "virtual_gpu/engine/execution/registers.h"

#include <emmintrin.h>

#include <cstring>
#include <new>
#include <optional>
#include <string_view>
#include <utility>

namespace cuwhy::engine {
namespace {

template <class Lane>
void spread_lanes(const Affine* value, void* lanes, u32 first_warp, u32 end_warp) {
  const auto base = static_cast<Lane>(value->base);
  const auto per_lane = static_cast<Lane>(value->per_lane);
  std::array<Lane, kWarpSize> within;
  CUWHY_INDEPENDENT_LANES
  for (size_t lane = 0; lane < kWarpSize; ++lane) within[lane] = base + per_lane * kLaneNumbers<Lane>[lane];
  const auto per_warp = static_cast<Lane>(value->per_warp);
  for (size_t warp = first_warp; warp < end_warp; ++warp) {
    Lane* out = static_cast<Lane*>(lanes) + warp * kWarpSize;
    const Lane step = per_warp * static_cast<Lane>(warp);
    CUWHY_INDEPENDENT_LANES
    for (size_t lane = 0; lane < kWarpSize; ++lane) out[lane] = within[lane] + step;
  }
}

template <class Lane>
void blend_lanes(void* target, const void* source, const ActiveLanes* active) {
  for (size_t warp = active->first_warp; warp < active->end_warp; ++warp) {
    const Lane bits = active->mask.warps[warp];
    Lane* out = static_cast<Lane*>(target) + warp * kWarpSize;
    const Lane* in = static_cast<const Lane*>(source) + warp * kWarpSize;
    if (bits == 0) continue;
    CUWHY_INDEPENDENT_LANES
    for (size_t lane = 0; lane < kWarpSize; ++lane) {
      const Lane keep = (bits & kLaneBits<Lane>[lane]) == 0 ? ~Lane{0} : 0;
      out[lane] = (out[lane] & keep) | (in[lane] & ~keep);
    }
  }
}

// Predicates are 0 or ~0, so that packing them to bytes keeps their signs.
u32 bits_of_warp(const u32* predicate) {
  const auto* quads = reinterpret_cast<const __m128i*>(predicate);
  const auto sixteen = [](const __m128i* at) {
    return static_cast<u32>(
        _mm_movemask_epi8(_mm_packs_epi16(_mm_packs_epi32(at[0], at[1]), _mm_packs_epi32(at[2], at[3]))));
  };
  return sixteen(quads) | sixteen(quads + 4) << 16;
}

template <class Lane>
bool follows(const Affine* value, const Lane* lanes, u32 first_warp, u32 end_warp) {
  std::array<Lane, kWarpSize> within;
  spread_lanes<Lane>(value, within.data(), 0, 1);
  Lane different = 0;
  for (size_t warp = first_warp; warp < end_warp; ++warp) {
    const Lane step = static_cast<Lane>(value->per_warp) * static_cast<Lane>(warp);
    CUWHY_INDEPENDENT_LANES
    for (size_t lane = 0; lane < kWarpSize; ++lane)
      different |= lanes[warp * kWarpSize + lane] ^ (within[lane] + step);
  }
  return different == 0;
}

// Three lanes give the only candidate, and a fourth refutes nearly all wrong ones.
template <class Lane>
std::optional<Affine> form_of(const Lane* lanes, const ActiveLanes& active, VectorUnit unit) {
  const u32 first = active.first_warp * kWarpSize;
  const u32 last = active.end_warp * kWarpSize - 1;
  const auto stride = [&](u32 distance) { return static_cast<i32>(lanes[first + distance] - lanes[first]); };
  Affine value{0, stride(1), last - first < kWarpSize ? 0 : stride(kWarpSize)};
  value.base = static_cast<Lane>(lanes[first] - value.at(first));
  if (static_cast<Lane>(value.at(last)) != lanes[last] ||
      !Vectorized<follows<Lane>>::run(unit, &value, lanes, active.first_warp, active.end_warp)) {
    return std::nullopt;
  }
  return value;
}

}  // namespace

std::optional<Affine> affine_form(const void* lanes, bool wide, const ActiveLanes& active, VectorUnit unit) {
  if (!active.dense) return std::nullopt;
  return wide ? form_of(static_cast<const u64*>(lanes), active, unit)
              : form_of(static_cast<const u32*>(lanes), active, unit);
}

u64 fold_bytes(u64 hash, const void* bytes, size_t size) {
  return scramble(hash + std::hash<std::string_view>{}({static_cast<const char*>(bytes), size}));
}

void Registers::start_launch(u32 count, u32 warps, VectorUnit unit) {
  count_ = count;
  warps_ = warps;
  unit_ = unit;
  // The extra line keeps registers from competing for the same cache sets.
  pitch_ = size_t{warps} * kWarpSize * sizeof(u64) + kCacheLine;
  if (const size_t needed = (size_t{count} + kSpares) * pitch_; needed > capacity_) {
    capacity_ = 0;
    storage_.reset(static_cast<u8*>(std::aligned_alloc(kCacheLine, needed)));
    if (!storage_) throw std::bad_alloc();
    capacity_ = needed;
  }
  registers_.assign(count, {});
  launch_epoch_ = ++last_epoch_;
  registers_[0].epoch = launch_epoch_;
  start_block();
}

void Registers::spread(const Affine& value, bool wide, void* lanes, u32 first_warp, u32 end_warp) const {
  if (wide) {
    Vectorized<spread_lanes<u64>>::run(unit_, &value, lanes, first_warp, end_warp);
  } else {
    Vectorized<spread_lanes<u32>>::run(unit_, &value, lanes, first_warp, end_warp);
  }
}

void Registers::fill(Slot slot) {
  Register& held = registers_[slot.index];
  spread(held.value, slot.wide, storage(slot), slot.transient ? active.first_warp : 0,
         slot.transient ? active.end_warp : warps_);
  held.filled = true;
}

void Registers::merge(Slot slot, Affine value) {
  const Register& held = registers_[slot.index];
  if (held.shape != kVector && held.value == value) return;
  spread(value, slot.wide, active.dense ? lanes_to_write(slot) : scratch(), active.first_warp,
         active.end_warp);
  if (!active.dense) write_scratch(slot);
}

void Registers::write_active(Slot slot, const void* lanes) {
  if (slot.wide) {
    Vectorized<blend_lanes<u64>>::run(unit_, lanes_to_write(slot), lanes, &active);
  } else {
    Vectorized<blend_lanes<u32>>::run(unit_, lanes_to_write(slot), lanes, &active);
  }
}

LaneMask Registers::where(Slot predicate) {
  LaneMask result;
  vote(predicate, result);
  return result;
}

Registers::Votes Registers::vote(Slot predicate, LaneMask& holds) {
  const u32* values = lanes<u32>(predicate);
  u32 any = 0;
  u32 failing = 0;
  for (size_t warp = active.first_warp; warp < active.end_warp; ++warp) {
    const u32 here = active.mask.warps[warp];
    const u32 bits = holds.warps[warp] = bits_of_warp(values + warp * kWarpSize) & here;
    any |= bits;
    failing |= bits ^ here;
  }
  return {any != 0, failing == 0};
}

void Registers::recognize(Slot slot) {
  Register& held = registers_[slot.index];
  if (held.shape != kVector || !(active.everyone || slot.transient)) return;
  const auto value = affine_form(storage(slot), slot.wide, active, unit_);
  if (!value) return;
  held.value = *value;
  held.shape = value->uniform() ? kUniform : kAffine;
}

u64 Registers::fingerprint() const {
  u64 hash = 0;
  for (u32 index = 0; index < count_; ++index) {
    const Register& held = registers_[index];
    hash = held.shape == kVector ? fold_bytes(hash, storage({.index = index}), pitch_)
                                 : fold_bytes(hash, &held.value, sizeof held.value);
  }
  return hash;
}

}  // namespace cuwhy::engine
