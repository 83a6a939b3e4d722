#include "virtual_gpu/engine/instructions/transfer.h"

#include <emmintrin.h>

#include <cstring>
#include <optional>

#include "virtual_gpu/engine/execution/access.h"
#include "virtual_gpu/engine/instructions/avx2_moves.h"
#include "virtual_gpu/engine/instructions/lanewise.h"

namespace cuwhy::engine {
namespace {

// One instruction of the host for up to 16 bytes, which CUB's status words rely on.
void copy_indivisibly(u8* to, const u8* from, u32 size) {
  const auto copy = [&]<class Word>(Word) {
    for (u32 at = 0; at < size; at += sizeof(Word)) {
      *reinterpret_cast<volatile Word*>(to + at) = *reinterpret_cast<const volatile Word*>(from + at);
    }
  };
  if (size >= 16) return copy(__m128i{});
  if (size == 8) return copy(u64{});
  if (size == 4) return copy(u32{});
  if (size == 2) return copy(u16{});
  copy(u8{});
}

Targets staging_of(Block& block) {
  return {.strided = true,
          .base = block.staging[0].data(),
          .per_lane = Block::kWidestAccess,
          .per_warp = i64{Block::kWidestAccess} * kWarpSize};
}

// Where the lanes' words follow one another in each warp.
std::optional<avx2::Rows> rows_of(Block& block, const Targets& targets, i64 size) {
  const ActiveLanes& active = block.active();
  if (!targets.strided || targets.per_lane != size || !active.dense ||
      block.registers.unit() == VectorUnit::Portable) {
    return std::nullopt;
  }
  size_t ahead = targets.global ? prefetch_distance(size, targets.per_warp, active) : 0;
  if (ahead != 0 && targets.per_warp == size * kWarpSize) {
    block.prefetcher.add(targets.base + targets.per_warp * active.first_warp + std::exchange(ahead, 0),
                         targets.per_warp * (active.end_warp - active.first_warp));
  }
  return avx2::Rows{targets.base, targets.per_warp, ahead, {active.first_warp, active.end_warp}};
}

template <class Element, size_t Count>
constexpr bool kHasRows = sizeof(Element) == 4 && (Count == 1 || Count == 4);

// Calls `move(lane, bytes)` for each active lane, with a loop of its own for each regular pattern.
template <size_t Size, class Move>
void for_each_target(const ActiveLanes& active, const Targets targets, Move move) {
  const u32 end_warp = active.end_warp;
  const size_t ahead = prefetch_distance(Size, targets.per_warp, active);
  for (size_t warp = active.first_warp; warp < end_warp; ++warp) {
    const size_t first = warp * kWarpSize;
    const u32 bits = active.mask.warps[warp];
    const bool in_row = (targets.rows >> warp & 1) != 0;
    u8* const start =
        in_row ? targets.pointers[first] : targets.base + targets.per_warp * static_cast<i64>(warp);
    if (bits != kFullWarp && targets.strided) {
      for_each_bit(bits, [&](u32 bit) { move(first + bit, start + targets.per_lane * bit); });
    } else if (bits != kFullWarp) {
      for_each_bit(bits, [&](u32 bit) { move(first + bit, targets.pointers[first + bit]); });
    } else if (!targets.strided && !in_row) {
#pragma GCC unroll 4
      for (size_t lane = first; lane < first + kWarpSize; ++lane) move(lane, targets.pointers[lane]);
    } else if (in_row || targets.per_lane == Size) {
      if (targets.global) prefetch<Size * kWarpSize>(start + ahead);
      CUWHY_INDEPENDENT_LANES
      for (size_t lane = 0; lane < kWarpSize; ++lane) move(first + lane, start + lane * Size);
    } else {
      u8* bytes = start;
#pragma GCC unroll 4
      for (size_t lane = first; lane < first + kWarpSize; ++lane, bytes += targets.per_lane)
        move(lane, bytes);
    }
  }
}

template <class Element, size_t... N>
void copy_to_lanes(const ActiveLanes& active, const Targets& targets,
                   std::array<LaneOf<Element>*, sizeof...(N)> lanes) {
  for_each_target<sizeof(Element) * sizeof...(N)>(active, targets, [lanes](size_t lane, const u8* bytes) {
    ((lanes[N][lane] = to_lane(reinterpret_cast<const Element*>(bytes)[N])), ...);
  });
}

template <class Element, size_t... N>
void copy_from_lanes(const ActiveLanes& active, const Targets& targets,
                     std::array<const LaneOf<Element>*, sizeof...(N)> lanes) {
  for_each_target<sizeof(Element) * sizeof...(N)>(active, targets, [lanes](size_t lane, u8* bytes) {
    ((reinterpret_cast<Element*>(bytes)[N] = static_cast<Element>(lanes[N][lane])), ...);
  });
}

template <class Element, size_t... N>
void load(Block& block, const Op& op) {
  using Lane = LaneOf<Element>;
  Targets targets = locate(block, op, pattern_of(op, AccessKind::Read));
  if (op.polls) block.note_poll();
  if (op.detail == kIndivisible) {
    block.active().for_each(
        [&](u32 lane) { copy_indivisibly(block.staging[lane].data(), targets.at(lane), op.size); });
    targets = staging_of(block);
  }
  if (targets.uniform()) {
    return (block.registers.write_uniform(op.output(N),
                                          to_lane(reinterpret_cast<const Element*>(targets.base)[N])),
            ...);
  }
  const std::array outputs = {block.registers.lanes_to_write<Lane>(op.output(N))...};
  if constexpr (kHasRows<Element, sizeof...(N)>) {
    if (const auto rows = rows_of(block, targets, op.size)) return avx2::load(outputs, *rows);
  }
  copy_to_lanes<Element, N...>(block.active(), targets, outputs);
}

void publish(Block& block, const Op& op, const Targets& targets) {
  bool changed = false;
  block.active().for_each([&](u32 lane) {
    changed |= std::memcmp(targets.at(lane), block.staging[lane].data(), op.size) != 0;
    copy_indivisibly(targets.at(lane), block.staging[lane].data(), op.size);
  });
  if (changed) block.note_progress(targets.global);
}

template <class Element, size_t... N>
void store(Block& block, const Op& op) {
  const Targets targets = locate(block, op, pattern_of(op, AccessKind::Write));
  const bool staged = op.detail == kIndivisible || (targets.global && block.watches_stores());
  const std::array inputs = {block.registers.lanes<LaneOf<Element>>(op.input(1 + N))...};
  if (!staged) block.note_progress(targets.global);
  if constexpr (kHasRows<Element, sizeof...(N)>) {
    if (const auto rows = rows_of(block, targets, op.size); rows && !staged)
      return avx2::store(inputs, *rows);
  }
  copy_from_lanes<Element, N...>(block.active(), staged ? staging_of(block) : targets, inputs);
  if (staged) publish(block, op, targets);
}

template <bool Loads, class Element, size_t... N>
void move(const Strides* strides, u8* base, void* first, void* second, void* third, void* fourth) {
  const Targets targets{true, strides->global, base, strides->per_lane, strides->per_warp};
  const std::array all = {first, second, third, fourth};
  if constexpr (Loads) {
    copy_to_lanes<Element, N...>(strides->active, targets, {static_cast<LaneOf<Element>*>(all[N])...});
  } else {
    copy_from_lanes<Element, N...>(strides->active, targets, {static_cast<LaneOf<Element>*>(all[N])...});
  }
}

struct Forms {
  Handler handler = nullptr;
  Mover mover = nullptr;
};

template <bool Loads, class Element, size_t... N>
Forms forms_of(std::index_sequence<N...> /*elements*/) {
  Forms forms;
  if constexpr (Loads) {
    forms.handler = load<Element, N...>;
  } else {
    forms.handler = store<Element, N...>;
  }
  if constexpr (sizeof...(N) <= 4) forms.mover = move<Loads, Element, N...>;
  return forms;
}

template <bool Loads, class Element>
Forms forms_of(u32 count) {
  if constexpr (sizeof(Element) == 4) {
    if (count == 8) return forms_of<Loads, Element>(std::make_index_sequence<8>{});
  }
  if (count == 4) return forms_of<Loads, Element>(std::make_index_sequence<4>{});
  if (count == 2) return forms_of<Loads, Element>(std::make_index_sequence<2>{});
  return count == 1 ? forms_of<Loads, Element>(std::make_index_sequence<1>{}) : Forms{};
}

Forms load_forms(ptx::Type type, u32 count) {
  if (size_of(type) == 8) return forms_of<true, u64>(count);
  if (size_of(type) == 4) return forms_of<true, u32>(count);
  if (size_of(type) == 2) return is_signed(type) ? forms_of<true, i16>(count) : forms_of<true, u16>(count);
  return is_signed(type) ? forms_of<true, i8>(count) : forms_of<true, u8>(count);
}

Forms store_forms(ptx::Type type, u32 count) {
  if (size_of(type) == 8) return forms_of<false, u64>(count);
  if (size_of(type) == 4) return forms_of<false, u32>(count);
  return size_of(type) == 2 ? forms_of<false, u16>(count) : forms_of<false, u8>(count);
}

}  // namespace

Handler load_handler(ptx::Type type, u32 count) { return load_forms(type, count).handler; }
Handler store_handler(ptx::Type type, u32 count) { return store_forms(type, count).handler; }

Mover mover_of(const Op& op) {
  return (op.opcode == Opcode::Load ? load_forms : store_forms)(op.type, op.size / size_of(op.type)).mover;
}

}  // namespace cuwhy::engine
