#include "virtual_gpu/device/work/touch_feed.h"

#include <algorithm>
#include <cstring>
#include <tuple>

#include "virtual_gpu/engine/execution/access.h"
#include "virtual_gpu/engine/windows.h"

namespace cuwhy::device {
namespace {

using engine::kWarpSize;
using engine::Stripes;

constexpr size_t kMostStripes = 256;

// False if `next` does not lie beside `last`, or overlap it, row for row.
bool widen(Stripes& last, const Stripes& next) {
  if (last.count != next.count || last.stride != next.stride || next.begin - last.begin > last.width)
    return false;
  last.width = std::max(last.width, next.begin - last.begin + next.width);
  if (last.count > 1 && last.width >= last.stride) last = {last.begin, last.end() - last.begin};
  return true;
}

bool lengthen(Stripes& last, const Stripes& next) {
  if (next.count == 1 || last.stride != next.stride || last.width != next.width ||
      next.begin != last.begin + last.count * last.stride)
    return false;
  last.count += next.count;
  return true;
}

}  // namespace

Use use_for(engine::ByteFeed::Manner manner) {
  if (manner.kind == engine::AccessKind::Read) return manner.polls ? Use::Poll : Use::Read;
  return manner.kind == engine::AccessKind::Write ? Use::Write : Use::Atomic;
}

ByteMarks& TouchedBytes::marks() {
  std::call_once(has_marks_, [this] { marks_.emplace(size_); });
  return *marks_;
}

void TouchedBytes::compact(std::vector<Stripes>& stripes, size_t most) {
  std::ranges::sort(stripes, {},
                    [](const Stripes& each) { return std::tuple(each.stride, each.count, each.begin); });
  size_t kept = 0;
  for (const Stripes next : stripes) {
    if (kept == 0 || !widen(stripes[kept - 1], next)) stripes[kept++] = next;
  }
  stripes.resize(kept);
  if (kept <= most) return;
  ByteMarks& bytes = marks();
  for (const Stripes& each : stripes) {
    for (u64 row = 0, begin = each.begin; row < each.count; ++row, begin += each.stride)
      bytes.mark(begin, begin + each.width);
  }
  stripes.clear();
}

void TouchedBytes::hand_in(const std::vector<Stripes>& stripes) {
  handed_in_.insert(handed_in_.end(), stripes.begin(), stripes.end());
}

ByteSet TouchedBytes::all() {
  compact(handed_in_, 1);
  if (!marks_ && handed_in_.empty()) return {};
  if (!marks_ && handed_in_[0].count == 1) return {handed_in_[0].begin, std::min(handed_in_[0].end(), size_)};
  compact(handed_in_, 0);
  return marks_->marked();
}

TouchFeed::Log* TouchFeed::log_for(u64 address, Use use) {
  Log*& recent = recent_[((address >> memory::kRangeBits) * 4 + static_cast<u64>(use)) % recent_.size()];
  if (recent != nullptr && address - recent->address < recent->size) return recent;
  const memory::Extent extent = engine::is_in_window(address) ? memory::Extent{} : memory_.extent_at(address);
  if (address - extent.address >= extent.size) return nullptr;
  recent = &logs_[{extent.address, use}];
  if (recent->shared == nullptr) *recent = {extent.address, extent.size, &find_(extent, use)};
  return recent;
}

void TouchFeed::append(Log& log, const Stripes& next) {
  // Each warp may be going through a part of its own.
  constexpr size_t kMostParts = 4;
  for (size_t back = 1; back <= std::min(log.stripes.size(), kMostParts); ++back) {
    Stripes& earlier = log.stripes[log.stripes.size() - back];
    if (widen(earlier, next) || lengthen(earlier, next)) return;
  }
  log.stripes.push_back(next);
  if (log.stripes.size() == kMostStripes) log.shared->compact(log.stripes, kMostStripes / 2);
}

void TouchFeed::add(const Stripes& stripes, Manner manner) {
  Log* const log = log_for(stripes.begin, use_for(manner));
  if (log != nullptr && (stripes.count == 1 || stripes.end() - log->address <= log->size))
    return append(*log, {stripes.begin - log->address, stripes.width, stripes.stride, stripes.count});
  for (u64 row = 0; stripes.count > 1 && row < stripes.count; ++row)
    add({stripes.begin + row * stripes.stride, stripes.width}, manner);
}

// A full warp's. False if one of them is not wholly in the allocation.
template <u32 Size>
bool TouchFeed::mark_cells(Log& log, const u64* addresses, u64 offset) {
  constexpr u64 kCell = ByteMarks::kCell;
  ByteMarks& marks = log.shared->marks();
  if (log.cells == nullptr) log.cells = marks.cells();
  u8* const cells = log.cells;
  const u64 shift = offset - log.address;
  const u64 last = log.size - Size;
  u64 lowest = last;
  u64 highest = 0;
  u32 lane = 0;
  for (u64 begin = 0; lane < kWarpSize && (begin = addresses[lane] + shift) <= last; ++lane) {
    lowest = std::min(lowest, begin);
    highest = std::max(highest, begin);
    for (u64 cell = 0; cell < Size / kCell; ++cell)
      __atomic_store_n(&cells[begin / kCell + cell], ByteMarks::kMarked, __ATOMIC_RELAXED);
  }
  if (lane > 0) marks.note_reach(lowest, highest + Size);
  return lane == kWarpSize;
}

void TouchFeed::add_warp(const u64* addresses, u32 lanes, u64 offset, u32 size, Manner manner) {
  if (lanes == engine::kFullWarp) {
    if (engine::follow_one_another(addresses, size))
      return add({addresses[0] + offset, u64{size} * kWarpSize}, manner);
    Log* const log = log_for(addresses[0] + offset, use_for(manner));
    const auto mark = size == 4    ? mark_cells<4>
                      : size == 8  ? mark_cells<8>
                      : size == 16 ? mark_cells<16>
                                   : nullptr;
    if (log != nullptr && mark != nullptr && log->size >= size && log->address % ByteMarks::kCell == 0 &&
        mark(*log, addresses, offset))
      return;
  }
  Stripes run;
  const auto mark_run = [&] {
    if (Log* const log = run.width == 0 ? nullptr : log_for(run.begin, use_for(manner)))
      log->shared->marks().mark(run.begin - log->address, run.end() - log->address);
  };
  engine::for_each_bit(lanes, [&](u32 lane) {
    const Stripes next{addresses[lane] + offset, size};
    if (run.width != 0 && widen(run, next)) return;
    mark_run();
    run = next;
  });
  mark_run();
}

void TouchFeed::add(const u64* addresses, const engine::ActiveLanes& active, u64 offset, u32 size,
                    Manner manner) {
  for (size_t warp = active.first_warp; warp < active.end_warp; ++warp)
    add_warp(addresses + warp * kWarpSize, active.mask.warps[warp], offset, size, manner);
}

void TouchFeed::hand_in() {
  for (auto& [key, log] : logs_) log.shared->hand_in(std::exchange(log.stripes, {}));
}

}  // namespace cuwhy::device
