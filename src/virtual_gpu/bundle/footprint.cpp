#include "virtual_gpu/bundle/footprint.h"

#include "virtual_gpu/bundle/draft.h"
#include "virtual_gpu/bundle/limits.h"

namespace cuwhy::bundle {

void Footprint::reaching(const memory::Extent& extent, engine::AccessKind kind, u64 /*address*/) {
  const bool writes = kind != engine::AccessKind::Read;
  std::atomic<u64>& settled = (writes ? written_ : read_)[scramble(extent.address) % read_.size()];
  if (settled.load(std::memory_order_acquire) == extent.address) return;
  add(extent, writes);
  settled.store(extent.address, std::memory_order_release);
}

// Another writer waits here until the copy is whole.
void Footprint::add(const memory::Extent& extent, bool writes) {
  const std::lock_guard lock(mutex_);
  try {
    const auto [entry, first] = allocations_.try_emplace(extent.address);
    if (first) bytes_ += extent.size;
    if (writes && copying_ && bytes_ <= kMostData && entry->second.empty())
      entry->second.assign(extent.data, extent.data + extent.size);
  } catch (const std::bad_alloc&) {
    out_of_memory_ = true;
    copying_ = false;
  }
}

Result<const Footprint::Allocations*> Footprint::allocations() const {
  if (bytes_ > kMostData) return too_much_data(bytes_);
  if (out_of_memory_) return error("the host had no memory for a copy of what the launch changed");
  return &allocations_;
}

}  // namespace cuwhy::bundle
