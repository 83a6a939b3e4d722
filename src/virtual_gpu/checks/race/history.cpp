#include "virtual_gpu/checks/race/history.h"

#include <algorithm>
#include <bit>
#include <map>
#include <mutex>
#include <new>
#include <utility>

namespace cuwhy::checks {
namespace {

constexpr size_t kCellsInChunk = 8192;
constexpr u64 kMostSpareBytes = 128 << 20;  // For each of the two kinds.

template <class T>
class Spares {
 public:
  using Memory = std::unique_ptr<T, FreeMemory>;

  static Spares& instance() {
    static auto* spares = new Spares;
    return *spares;
  }

  // `count` is raised to what the result has room for. New memory is zeros.
  Memory take(u64& count) {
    const std::lock_guard lock(mutex_);
    if (const auto found = pieces_.lower_bound(count); found != pieces_.end()) {
      count = found->first;
      bytes_ -= count * sizeof(T);
      return std::move(pieces_.extract(found).mapped());
    }
    Memory memory(static_cast<T*>(std::calloc(count, sizeof(T))));
    if (!memory) throw std::bad_alloc();
    return memory;
  }

  void give_back(Memory memory, u64 count) {
    const std::lock_guard lock(mutex_);
    pieces_.emplace(count, std::move(memory));
    for (bytes_ += count * sizeof(T); bytes_ > kMostSpareBytes; pieces_.erase(pieces_.begin())) {
      bytes_ -= pieces_.begin()->first * sizeof(T);
    }
  }

 private:
  std::mutex mutex_;
  std::multimap<u64, Memory> pieces_;
  u64 bytes_ = 0;
};

}  // namespace

StampFormat::StampFormat(u64 blocks, u64 ops) {
  constexpr u32 kFewestTimeBits = 4;
  const u32 op_shift = kBlockShift + std::bit_width(blocks - 1);
  const u32 time_shift = op_shift + std::bit_width(ops);
  if (time_shift + kFewestTimeBits > 64) return;
  op_shift_ = op_shift;
  time_shift_ = time_shift;
  latest_time_ = std::min<u64>(~u64{0} >> time_shift, ~0U >> 1) - 1;
  block_bits_ = (Stamp{1} << op_shift) - (Stamp{1} << kBlockShift);
}

Lines::Lines(u64 count) : capacity_(count), lines_(Spares<Line>::instance().take(capacity_)) {}
Lines::~Lines() { Spares<Line>::instance().give_back(std::move(lines_), capacity_); }

u32 Lines::new_epoch() {
  static std::atomic<u32> last = 0;
  return ++last;
}

CellArena::~CellArena() {
  for (auto& chunk : chunks_) Spares<Cell>::instance().give_back(std::move(chunk), kCellsInChunk);
}

Cell* CellArena::take(u32 count) {
  if (left_ < count) {
    u64 size = kCellsInChunk;
    if (used_chunks_ == chunks_.size()) chunks_.push_back(Spares<Cell>::instance().take(size));
    next_ = chunks_[used_chunks_++].get();
    left_ = kCellsInChunk;
  }
  left_ -= count;
  return std::exchange(next_, next_ + count);
}

void CellArena::refine(Line& line, u32 shift) {
  if (line.cells == nullptr && line.write != 0) shift = std::min<u32>(shift, line.write_shift);
  if (line.cells == nullptr && line.read != 0) shift = std::min<u32>(shift, line.read_shift);
  const u32 count = Line::kBytes >> shift;
  Cell* const cells = take(count);
  if (line.cells != nullptr) {
    for (u32 cell = 0; cell < count; ++cell) cells[cell] = line.cells[cell >> (line.cell_shift - shift)];
  } else {
    std::fill_n(cells, count, Cell{});
    for (u32 cell = 0; line.write != 0 && cell < count; ++cell) {
      cells[cell].write = line.write + (cell << shift >> line.write_shift);
    }
    for (u32 cell = 0; line.read != 0 && cell < count; ++cell) {
      cells[cell].recent = line.read + (cell << shift >> line.read_shift);
    }
  }
  line.cells = cells;
  line.cell_shift = shift;
}

}  // namespace cuwhy::checks
