// Asks for the memory that the next blocks will probably use, a few cache lines at a time. Asked for at once,
// it would fill the processor's queue of misses, and nothing could be computed meanwhile.
#pragma once

#include <array>

#include "virtual_gpu/engine/vector_unit.h"

namespace cuwhy::engine {

class Prefetcher {
 public:
  // The bytes need not exist.
  void add(const u8* start, size_t size) {
    while (added_ - taken_ == waiting_.size()) step();
    waiting_[added_++ % waiting_.size()] = {start, start + size};
    if (is_idle()) take_next();
  }

  void step() {
    if (is_idle()) return;
    prefetch<kStep>(current_.start);
    current_.start += kStep;
    if (is_idle() && taken_ != added_) take_next();
  }

  void finish() {
    while (!is_idle()) step();
  }

 private:
  static constexpr size_t kStep = 256;  // Four cache lines.

  struct Range {
    const u8* start = nullptr;
    const u8* end = nullptr;
  };

  bool is_idle() const { return current_.start >= current_.end; }
  void take_next() { current_ = waiting_[taken_++ % waiting_.size()]; }

  Range current_;
  std::array<Range, 8> waiting_;
  size_t added_ = 0;
  size_t taken_ = 0;
};

}  // namespace cuwhy::engine
