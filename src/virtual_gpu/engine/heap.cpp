#include "virtual_gpu/engine/heap.h"

namespace cuwhy::engine {

u64 Heap::allocate(memory::AddressSpace& memory, int device, u64 size) {
  const std::lock_guard lock(mutex_);
  if (size == 0 || size > limit || used_ > limit - size) return 0;
  const auto extent = memory.allocate(memory::Kind::Device, device, size, nullptr);
  if (!extent) return 0;
  used_ += sizes_[extent->address] = size;
  if (on_allocation) on_allocation(*extent);
  return extent->address;
}

bool Heap::free(u64 address) {
  const std::lock_guard lock(mutex_);
  const auto piece = sizes_.extract(address);
  if (!piece) return false;
  used_ -= piece.mapped();
  freed_.insert(address);
  has_freed_ = true;
  return true;
}

void Heap::release_freed(memory::AddressSpace& memory) {
  if (!has_freed_.exchange(false)) return;
  const std::lock_guard lock(mutex_);
  for (const u64 address : freed_) {
    if (on_release) on_release(address);
    memory.free(address, nullptr);
  }
  freed_.clear();
}

bool Heap::owns(u64 address) const {
  const std::lock_guard lock(mutex_);
  return sizes_.contains(address);
}

bool Heap::is_among_freed(u64 address) const {
  const std::lock_guard lock(mutex_);
  return freed_.contains(address);
}

}  // namespace cuwhy::engine
