#include "virtual_gpu/memory/physical_memory.h"

#include <sys/mman.h>

namespace cuwhy::memory {

std::shared_ptr<PhysicalMemory> PhysicalMemory::create(int device, u64 size, std::atomic<u64>& bytes_in_use) {
  void* pages =
      mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED) return nullptr;
  // A core dump would read, and so allocate, every untouched page.
  madvise(pages, size, MADV_DONTDUMP);
  return std::shared_ptr<PhysicalMemory>(new PhysicalMemory(device, size, pages, bytes_in_use));
}

PhysicalMemory::PhysicalMemory(int device, u64 size, void* pages, std::atomic<u64>& bytes_in_use)
    : device_(device), size_(size), pages_(pages), bytes_in_use_(&bytes_in_use) {
  bytes_in_use += size;
}

PhysicalMemory::~PhysicalMemory() {
  munmap(pages_, size_);
  *bytes_in_use_ -= size_;
}

// An old size of 0 asks for a second mapping of the same pages.
bool PhysicalMemory::show_at(u8* place, u64 bytes) const {
  return mremap(pages_, 0, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, place) != MAP_FAILED;
}

}  // namespace cuwhy::memory
