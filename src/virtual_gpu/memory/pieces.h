// The pieces that a program's own pool has handed out of one allocation, as it told NVTX.
#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "core/finding/stack.h"
#include "core/support/integers.h"

namespace cuwhy::memory {

// Safe to use from many threads.
class Pieces {
 public:
  struct Piece {
    u64 address = 0;
    u64 size = 0;
    SharedStack allocated_at;
  };

  // Within a heap, only its pieces may be used. Removing or clearing it drops them.
  void add_heap(u64 address, u64 size);
  void remove_heap(u64 address);
  void clear_heap(u64 address);
  // It replaces one that starts at the same address.
  void add(Piece piece);
  void remove(u64 address);

  // Inside a heap: the piece that holds the address, else the nearest, else an empty one. Elsewhere: the
  // bytes of `whole` between the heaps around it.
  Piece around(u64 address, const Piece& whole) const;

 private:
  mutable std::mutex mutex_;
  std::map<u64, u64> heap_ends_;  // By address, as are the pieces.
  std::map<u64, Piece> pieces_;
};

}  // namespace cuwhy::memory
