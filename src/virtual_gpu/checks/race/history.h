// The last accesses to each byte of memory. A line that consecutive threads access as a whole keeps one stamp
// for all of them; any other line gets a cell for each element.
#pragma once

#include <atomic>
#include <cstdlib>
#include <memory>
#include <vector>

#include "core/support/integers.h"

namespace cuwhy::checks {

// One access, or 0 for none. From the lowest bit: thread, flags, block, op and time.
using Stamp = u64;

inline constexpr Stamp kThreadBits = (1 << 10) - 1;
inline constexpr Stamp kWrites = 1 << 10;
inline constexpr Stamp kStrong = 1 << 11;
inline constexpr Stamp kAgreed = 1 << 12;  // Another thread stored the same value, in no order.
inline constexpr Stamp kVolatile = 1 << 13;

// The fields are as wide as one launch needs, which leaves the rest to time.
class StampFormat {
 public:
  StampFormat() = default;
  StampFormat(u64 blocks, u64 ops);

  // 0 if not even the other fields fit.
  u32 latest_time() const { return latest_time_; }
  Stamp pack(u64 block, u64 op, u64 time) const {
    return block << kBlockShift | op << op_shift_ | time << time_shift_;
  }
  Stamp block_bits() const { return block_bits_; }
  u64 block(Stamp stamp) const { return (stamp & block_bits_) >> kBlockShift; }
  u32 op(Stamp stamp) const { return (stamp & ((Stamp{1} << time_shift_) - 1)) >> op_shift_; }
  u32 time(Stamp stamp) const { return stamp >> time_shift_; }

 private:
  static constexpr u32 kBlockShift = 14;

  u32 op_shift_ = 0;
  u32 time_shift_ = 0;
  u32 latest_time_ = 0;
  Stamp block_bits_ = 0;
};

// Reads and strong writes may be many at once, and three of them stand for all. Where only whole barriers
// give order, an access that races with any of them races with one of these, whichever came first.
struct Cell {
  Stamp write = 0;  // The last plain one.
  Stamp recent = 0;
  Stamp kept = 0;    // Of the earlier ones in no order with `recent`, the farthest.
  Stamp unlike = 0;  // The last of another kind than `recent`.
};

// All zeros is a line that holds nothing.
struct Line {
  static constexpr u32 kBits = 7;
  static constexpr u32 kBytes = 1 << kBits;

  u32 epoch;  // What it holds is void unless this is its owner's.
  bool locked;
  u8 cell_shift;  // Each of these three is the logarithm of a number of bytes.
  u8 write_shift;
  u8 read_shift;
  Cell* cells;
  Stamp write;  // Without cells: the first thread's stamps.
  Stamp read;
};

struct FreeMemory {
  void operator()(void* memory) const { std::free(memory); }
};

// Fresh pages cost more than most kernels do, so lines and cells are kept from launch to launch.
// All of this throws std::bad_alloc.
class Lines {
 public:
  explicit Lines(u64 count);
  ~Lines();

  Line* data() const { return lines_.get(); }
  // One that no line has yet.
  static u32 new_epoch();

 private:
  u64 capacity_ = 0;
  std::unique_ptr<Line, FreeMemory> lines_;
};

class CellArena {
 public:
  CellArena() = default;
  ~CellArena();

  // Gives the line cells of at most 2^shift bytes, with what it holds.
  void refine(Line& line, u32 shift);
  // No line refers to any cell any more.
  void reuse() { used_chunks_ = left_ = 0; }

 private:
  Cell* take(u32 count);

  std::vector<std::unique_ptr<Cell, FreeMemory>> chunks_;
  size_t used_chunks_ = 0;
  size_t left_ = 0;
  Cell* next_ = nullptr;
};

}  // namespace cuwhy::checks
