// Enters an access into the history. Nearly all of the race check's time is spent here.
#include <thread>

#include "virtual_gpu/checks/race/detector.h"
#include "virtual_gpu/checks/runs.h"
#include "virtual_gpu/engine/windows.h"

namespace cuwhy::checks {
namespace {

using engine::kWarpSize;

// Opens lines, and holds the lock of the last one if other workers can reach it. Neighbours share a lock,
// since an access mostly goes on to the next.
template <bool Locks>
class LineOpener {
 public:
  LineOpener(Line* lines, u32 epoch) : lines_(lines), epoch_(epoch) {}
  LineOpener(const LineOpener&) = delete;
  ~LineOpener() { unlock(); }

  // The result holds only what is of this epoch.
  Line& open(u64 number) {
    lock(number);
    Line& line = lines_[number];
    if (line.epoch == epoch_) return line;
    line.epoch = epoch_;
    line.cells = nullptr;
    line.write = line.read = 0;
    return line;
  }

  // Gives whole lines to a plain store for as long as they hold nothing, as an output's do. Returns how many.
  [[gnu::noinline]] u64 fill_void(u64 first, u64 count, Stamp stamp, u8 shift) {
    Line* const lines = lines_;
    const u32 epoch = epoch_;
    for (u64 number = first; number < first + count; ++number, stamp += Line::kBytes >> shift) {
      if (number == first || number % kLinesOfLock == 0) lock(number);
      Line& line = lines[number];
      if (line.epoch == epoch) return number - first;
      line.epoch = epoch;
      line.write_shift = shift;
      line.cells = nullptr;
      line.write = stamp;
      line.read = 0;
    }
    return count;
  }

 private:
  static constexpr u64 kLinesOfLock = 8;

  void lock(u64 number) {
    Line* const first = lines_ + number / kLinesOfLock * kLinesOfLock;
    if (!Locks || first == locked_) return;
    unlock();
    while (std::atomic_ref(first->locked).exchange(true, std::memory_order_acquire))
      std::this_thread::yield();
    locked_ = first;
  }

  void unlock() {
    if (Locks && locked_ != nullptr) std::atomic_ref(locked_->locked).store(false, std::memory_order_release);
  }

  Line* const lines_;
  const u32 epoch_;
  Line* locked_ = nullptr;
};

}  // namespace

// It holds copies of what it needs, since the compiler must assume that a cell may alias any of it.
template <bool Global>
class RaceDetector::Walk {
 public:
  Walk(RaceDetector& detector, u64 skew)
      : detector_(detector),
        skew_(skew),
        stamp_(detector.current_.stamp),
        horizon_(detector.current_.horizon),
        block_bits_(detector.format_.block_bits()),
        size_(detector.current_.size),
        shift_(std::countr_zero(size_)),
        may_be_outdated_(detector.order_.has_more_than_block_barriers() && !detector.is_catching_up_) {}

  void enter_lane(LineOpener<Global>& lines, u32 lane, u64 offset) {
    offset += skew_;
    Line& line = lines.open(offset / Line::kBytes);
    if (line.cells != nullptr && 1U << line.cell_shift == size_) [[likely]] {
      return enter_cell(line.cells[offset % Line::kBytes >> shift_], stamp_ + lane, offset, size_);
    }
    enter_cells(line, stamp_ + lane, offset, offset + size_);
  }

  void enter_run(LineOpener<Global>& lines, u32 lane, u32 lanes, u64 offset) {
    offset += skew_;
    const u64 end = offset + u64{lanes} * size_;
    if (Global && offset % Line::kBytes == 0 && (stamp_ & (kWrites | kStrong)) == kWrites) {
      const u64 filled = Line::kBytes * lines.fill_void(offset / Line::kBytes, (end - offset) / Line::kBytes,
                                                        stamp_ + lane, shift_);
      lane += filled >> shift_;
      offset += filled;
    }
    while (offset < end) {
      const u64 length = std::min(end - offset, Line::kBytes - offset % Line::kBytes);
      Line& line = lines.open(offset / Line::kBytes);
      if (length < Line::kBytes || !enter_whole_line(line, stamp_ + lane))
        enter_cells(line, stamp_ + lane, offset, offset + length);
      lane += length >> shift_;
      offset += length;
    }
  }

 private:
  // Shared memory holds no other block's stamps, and none from before a barrier.
  bool is_before_barrier(Stamp earlier) const {
    return earlier == 0 || (Global && earlier < horizon_ && ((earlier ^ stamp_) & block_bits_) == 0);
  }

  bool is_own(Stamp earlier, Stamp stamp) const {
    return ((earlier ^ stamp) & (Global ? block_bits_ | kThreadBits : kThreadBits)) == 0;
  }
  bool is_past(Stamp earlier, Stamp stamp) const {
    return is_before_barrier(earlier) || is_own(earlier, stamp);
  }

  // What can be told without the detector's help.
  bool is_harmless(Stamp earlier, Stamp stamp) const {
    if (((earlier | stamp) & kWrites) == 0 || is_past(earlier, stamp)) return true;
    if (Global && ((earlier ^ stamp) & block_bits_) != 0) return false;
    return ((earlier & stamp & kStrong) != 0 && ((earlier | stamp) & kVolatile) == 0) ||
           (((earlier ^ stamp) & kThreadBits) < kWarpSize &&
            detector_.format_.time(earlier) < detector_.order_.warp_until((stamp & kThreadBits) / kWarpSize));
  }

  // Grows with how much synchronisation it takes to come after `earlier`, for one who comes after `stamp`.
  // Tiles, warps and blocks are aligned, so the highest bit that differs names the least that holds both.
  u32 distance(Stamp earlier, Stamp stamp) const {
    if (Global && is_before_barrier(earlier)) return 0;
    const Stamp differences = earlier ^ stamp;
    const bool other_block = Global && (differences & block_bits_) != 0;
    return std::bit_width(2 * (other_block ? kThreadBits + 1 : differences & kThreadBits) + 1);
  }

  // `kept` and `unlike` are 0 whenever `recent` is.
  void enter_cell(Cell& cell, Stamp stamp, u64 offset, u32 size) {
    const auto [write, recent, kept, unlike] = cell;
    const bool agrees = !is_harmless(write, stamp) && detector_.judge(write, stamp, offset, size);
    // The reads were judged against the store that this one repeats.
    if (recent != 0 && ((stamp | recent | kept | unlike) & kWrites) != 0 && !agrees) {
      if (!is_harmless(recent, stamp)) detector_.judge(recent, stamp, offset, size);
      if (!is_harmless(kept, stamp)) detector_.judge(kept, stamp, offset, size);
      if (!is_harmless(unlike, stamp)) detector_.judge(unlike, stamp, offset, size);
    }
    if ((stamp & (kWrites | kStrong)) == kWrites) {
      cell = {.write = agrees ? stamp | kAgreed : stamp};
      return;
    }
    cell.recent = stamp;
    if (recent == 0) return;
    if (((recent ^ stamp) & (kWrites | kStrong)) != 0) cell.unlike = recent;
    if (kept == 0 || distance(recent, stamp) >= distance(kept, stamp) ||
        (may_be_outdated_ && detector_.is_outdated(kept, stamp & kThreadBits)))
      cell.kept = recent;
  }

  // False if one stamp cannot stand for the line.
  bool enter_whole_line(Line& line, Stamp first) const {
    const auto is_all_past = [&](Stamp earlier, u32 shift) {
      return is_before_barrier(earlier) || (shift == shift_ && is_own(earlier, first));
    };
    if (line.cells != nullptr || (first & kStrong) != 0 || !is_all_past(line.write, line.write_shift) ||
        !is_all_past(line.read, line.read_shift)) {
      return false;
    }
    if ((first & kWrites) != 0) {
      line.write = first;
      line.write_shift = shift_;
      line.read = 0;
    } else {
      line.read = first;
      line.read_shift = shift_;
    }
    return true;
  }

  [[gnu::noinline, gnu::flatten]] static void enter_cells_with(Walk walk, Line& line, Stamp first, u64 offset,
                                                               u64 end) {
    if (line.cells == nullptr || line.cell_shift > walk.shift_)
      walk.detector_.current_.arena->refine(line, walk.shift_);
    const u32 cell_size = 1U << line.cell_shift;
    Cell* cell = line.cells + (offset % Line::kBytes >> line.cell_shift);
    // Only a single lane's access can have a size that is no power of two.
    const u32 lane_shift = std::bit_width(walk.size_ - 1);
    for (u64 at = offset; at < end; at += cell_size)
      walk.enter_cell(*cell++, first + ((at - offset) >> lane_shift), at, cell_size);
  }

  void enter_cells(Line& line, Stamp first, u64 offset, u64 end) const {
    enter_cells_with(*this, line, first, offset, end);
  }

  RaceDetector& detector_;
  const u64 skew_;
  const Stamp stamp_;
  const Stamp horizon_;
  const Stamp block_bits_;
  const u32 size_;
  const u32 shift_;
  const bool may_be_outdated_;
};

template <bool Global>
[[gnu::flatten]] void RaceDetector::enter_access(const engine::MemoryAccess& access,
                                                 const engine::ActiveLanes& active) {
  Walk<Global> walk(*this, Global ? access.region.address % Line::kBytes : 0);
  LineOpener<Global> lines(current_.lines, current_.epoch);
  const engine::Targets& targets = access.targets;
  if (access.lane != engine::MemoryAccess::kAllActive || !targets.strided || targets.per_lane != 0 ||
      access.kind != engine::AccessKind::Read) {
    return for_each_run(
        active, access, [&](u32 lane, u32 lanes, u64 offset) { walk.enter_run(lines, lane, lanes, offset); },
        [&](u32 lane, u64 offset) { walk.enter_lane(lines, lane, offset); });
  }
  // A cell keeps the last reader and the farthest, so the first and the last of a warp stand for those
  // between.
  for (u32 warp = active.first_warp; warp < active.end_warp; ++warp) {
    const u32 bits = active.mask.warps[warp];
    const u32 ends = (bits & -bits) | std::bit_floor(bits);
    engine::for_each_bit(ends, [&](u32 bit) {
      walk.enter_lane(lines, warp * kWarpSize + bit, access.offset(warp * kWarpSize));
    });
  }
}

void RaceDetector::aim_at(const engine::MemoryAccess& access) {
  const u64 skew = access.region.address % Line::kBytes;
  current_.address = access.region.address - skew;
  current_.data = access.region.data - skew;
  current_.size = access.size;
}

void RaceDetector::enter(const engine::MemoryAccess& access, bool global) {
  aim_at(access);
  global ? enter_access<true>(access, current_.block->active()) : enter_shared(access);
}

void RaceDetector::enter_shared(const engine::MemoryAccess& access) {
  SharedPatterns& patterns = worker_->patterns;
  const engine::ActiveLanes& active = current_.block->active();
  const Stamp barrier = format_.pack(current_.block->index(), 0, order_.block_until());
  if (patterns.skips(current_.stamp - barrier, access, active, order_)) return;
  if (!patterns.skipped().empty()) enter_skipped(barrier);
  enter_access<false>(access, active);
  patterns.learn(current_.stamp - barrier, access, active, order_, launch_->room_for_patterns);
}

void RaceDetector::enter_skipped(Stamp barrier) {
  const Current next = current_;
  is_catching_up_ = true;
  for (const SharedPatterns::Step* step : worker_->patterns.skipped()) {
    aim_at(step->access);
    current_.lines =
        &shared_lines_[first_shared_lines_[engine::shared_array_at(step->access.region.address)]];
    current_.stamp = barrier + step->stamp;
    enter_access<false>(step->access, step->active);
  }
  worker_->patterns.skipped().clear();
  is_catching_up_ = false;
  current_ = next;
}

// An atomic on a byte or a half swaps the word around it, and leaves its neighbours as they were.
void RaceDetector::enter_swapped_bytes(const engine::MemoryAccess& access, bool global) {
  const engine::Block& block = *current_.block;
  const auto enter_lane = [&](u32 lane) {
    const u64 changed = block.registers.value(current_.op->input(1), lane) ^
                        block.registers.value(current_.op->input(2), lane);
    for (u32 byte = 0; byte < access.size; ++byte) {
      if (static_cast<u8>(changed >> 8 * byte) == 0) continue;
      enter({access.kind, 1, access.region, {.strided = true, .base = access.targets.at(lane) + byte}, lane},
            global);
    }
  };
  for_each_lane(block, access, enter_lane);
}

}  // namespace cuwhy::checks
