// The recorder's own heap on the host. What it learns in a job's first step lives for ever. Strewn among
// that step's short-lived blocks, it would keep malloc from joining those again, and slow every later step.
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <memory_resource>
#include <mutex>
#include <new>

// AddressSanitizer checks only the blocks that it hands out itself.
#ifndef __SANITIZE_ADDRESS__
namespace {

constexpr size_t kLargestPooled = 128 << 10;

class Malloc : public std::pmr::memory_resource {
  void* do_allocate(size_t size, size_t alignment) override {
    void* chunk = nullptr;
    if (posix_memalign(&chunk, std::max(alignment, sizeof chunk), size) != 0) throw std::bad_alloc();
    return chunk;
  }
  void do_deallocate(void* chunk, size_t, size_t) override { std::free(chunk); }
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }
};

struct Heap {
  std::mutex mutex;
  Malloc chunks;
  std::pmr::unsynchronized_pool_resource pools{{.largest_required_pool_block = kLargestPooled}, &chunks};
};

// It lies just before its block.
struct Header {
  Heap* heap;
  size_t size_with_margin;
};

// Never destroyed. A forked child starts another, since a thread of its parent may have been at work in this.
constinit std::atomic<Heap*> current = nullptr;

[[gnu::constructor]] void leave_heap_at_fork() {
  pthread_atfork(nullptr, nullptr, [] { current = nullptr; });
}

Heap& heap() {
  if (Heap* known = current) return *known;
  Heap* fresh = new (Malloc().allocate(sizeof(Heap), alignof(Heap))) Heap;
  Heap* first = nullptr;
  return current.compare_exchange_strong(first, fresh) ? *fresh : *first;
}

void* allocate(size_t size, size_t alignment) {
  const size_t margin = std::max(alignment, sizeof(Header));
  if (size > PTRDIFF_MAX) throw std::bad_alloc();
  // The pools align only a multiple of the alignment.
  const size_t whole = margin + (size + margin - 1) / margin * margin;
  Heap& own = heap();
  const std::scoped_lock lock(own.mutex);
  void* block = static_cast<char*>(own.pools.allocate(whole, margin)) + margin;
  static_cast<Header*>(block)[-1] = {&own, whole};
  return block;
}

void release(void* block, size_t alignment) {
  if (block == nullptr) return;
  const size_t margin = std::max(alignment, sizeof(Header));
  const auto [owner, whole] = static_cast<Header*>(block)[-1];
  if (owner != current) return;
  const std::scoped_lock lock(owner->mutex);
  owner->pools.deallocate(static_cast<char*>(block) - margin, whole, margin);
}

}  // namespace

// The other forms call these. None is exported.
void* operator new(size_t size) { return allocate(size, 1); }
void* operator new(size_t size, std::align_val_t alignment) { return allocate(size, size_t(alignment)); }
void operator delete(void* block) noexcept { release(block, 1); }
void operator delete(void* block, size_t) noexcept { release(block, 1); }
void operator delete(void* block, std::align_val_t alignment) noexcept { release(block, size_t(alignment)); }
void operator delete(void* block, size_t, std::align_val_t alignment) noexcept {
  release(block, size_t(alignment));
}
#endif
