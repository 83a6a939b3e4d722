// How the engine tells what a launch touches in global memory.
#pragma once

#include "virtual_gpu/engine/fault.h"
#include "virtual_gpu/engine/lane_mask.h"
#include "virtual_gpu/memory/address_space.h"

namespace cuwhy::engine {

// `count` runs of `width` bytes, `stride` apart.
struct Stripes {
  u64 begin = 0;
  u64 width = 0;
  u64 stride = 0;
  u64 count = 1;

  u64 end() const { return begin + (count - 1) * stride + width; }
};

// Takes the bytes of one worker's accesses. They may pass their allocation's end, or lie in none.
class ByteFeed {
 public:
  struct Manner {
    AccessKind kind{};
    bool polls = false;
  };

  virtual ~ByteFeed() = default;
  virtual void add(const Stripes& stripes, Manner manner) = 0;
  // `size` bytes at `offset` from each active lane's address.
  virtual void add(const u64* addresses, const ActiveLanes& active, u64 offset, u32 size, Manner manner) = 0;
};

class MemoryObserver {
 public:
  virtual ~MemoryObserver() = default;
  // Each live allocation that the launch reaches, before the access and from any worker.
  virtual void reaching(const memory::Extent& extent, AccessKind kind, u64 address) = 0;
  // It lives as long as the observer. Null if the bytes are of no interest.
  virtual ByteFeed* new_feed() { return nullptr; }
};

}  // namespace cuwhy::engine
