// Some of the bytes of one allocation, by their offsets.
#pragma once

#include <atomic>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "core/support/integers.h"

namespace cuwhy::device {

class ByteSet {
 public:
  ByteSet() = default;
  ByteSet(u64 begin, u64 end) : begin_(begin), end_(end) {}

  u64 begin() const { return begin_; }
  u64 end() const { return end_; }
  bool has_gaps() const { return !bits_.empty(); }
  // May say no where a set with gaps does cover the other.
  bool covers(const ByteSet& other) const {
    return !has_gaps() && begin_ <= other.begin_ && other.end_ <= end_;
  }
  ByteSet first_run() const;
  std::optional<u64> first_shared_with(const ByteSet& other) const;

 private:
  friend class ByteMarks;

  u64 word(u64 number) const;

  u64 begin_ = 0;
  u64 end_ = 0;
  std::vector<u64> bits_;  // From the word that `begin_` is in.
};

// Gathers a set from many threads. Its cost follows the marked part, not the allocation's size.
class ByteMarks {
 public:
  explicit ByteMarks(u64 size);

  // What lies past the end is left out.
  void mark(u64 begin, u64 end);
  ByteSet marked();

  // Scattered accesses are cheaper to mark in cells, with plain stores of kMarked. They then say how far they
  // reached.
  static constexpr u64 kCell = 4;
  static constexpr u8 kMarked = 0xFF;
  u8* cells();
  void note_reach(u64 begin, u64 end);

 private:
  void fold_cells(u64 first, u64 end);

  u64 size_;
  std::unique_ptr<u64[], void (*)(void*)> bits_;
  std::unique_ptr<u8[], void (*)(void*)> cells_;
  std::once_flag has_cells_;
  // Coarse, so that threads seldom write them.
  std::atomic<u64> first_word_ = ~u64{0};
  std::atomic<u64> end_word_ = 0;
};

}  // namespace cuwhy::device
