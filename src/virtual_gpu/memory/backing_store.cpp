#include "virtual_gpu/memory/backing_store.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

namespace cuwhy::memory {
namespace {

constexpr u64 kSmallestPooled = 64 << 10;
constexpr u64 kHugePage = 2 << 20;
// The pool may raise the process's peak by this much, and is searched from end to end.
constexpr u64 kPoolSlack = 64 << 20;
constexpr size_t kMostPieces = 512;

u8* map(u64 size, int protection) {
  void* data = mmap(nullptr, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return data == MAP_FAILED ? nullptr : static_cast<u8*>(data);
}

}  // namespace

BackingStore::~BackingStore() {
  while (!pool_.empty()) drop_oldest();
}

u8* BackingStore::take(u64 size) {
  if (size < kSmallestPooled) {
    // The heap's leftovers differ from run to run, and findings must not.
    const u64 padded = round_up(size + 1, kAlignment);
    void* data = std::aligned_alloc(kAlignment, padded);
    return data == nullptr ? nullptr : static_cast<u8*>(std::memset(data, 0, padded));
  }
  size = round_up(size, kPage);
  u8* data = nullptr;
  const auto fit =
      std::find_if(pool_.rbegin(), pool_.rend(), [size](Piece piece) { return piece.size == size; });
  if (fit != pool_.rend()) {
    data = fit->data;
    pool_.erase(std::next(fit).base());
    pooled_bytes_ -= size;
  } else {
    while (!pool_.empty() && live_bytes_ + size + pooled_bytes_ > peak_bytes_ + kPoolSlack) drop_oldest();
    data = map(size, PROT_READ | PROT_WRITE);
    if (data == nullptr) return nullptr;
    if (size >= kHugePage) madvise(data, size, MADV_HUGEPAGE);
  }
  live_bytes_ += size;
  peak_bytes_ = std::max(peak_bytes_, live_bytes_);
  return data;
}

void BackingStore::give_back(u8* data, u64 size) {
  if (size < kSmallestPooled) return std::free(data);
  size = round_up(size, kPage);
  live_bytes_ -= size;
  pooled_bytes_ += size;
  pool_.push_back({data, size});
  if (pool_.size() > kMostPieces) drop_oldest();
}

void BackingStore::drop_oldest() {
  munmap(pool_.front().data, pool_.front().size);
  pooled_bytes_ -= pool_.front().size;
  pool_.pop_front();
}

u8* BackingStore::map_guarded(u64 size) {
  u8* outer = map(round_up(size, kPage) + 2 * kPage, PROT_NONE);
  if (outer == nullptr) return nullptr;
  if (mprotect(outer + kPage, round_up(size, kPage), PROT_READ | PROT_WRITE) == 0) return outer + kPage;
  unmap_guarded(outer + kPage, size);
  return nullptr;
}

void BackingStore::retire_guarded(u8* data, u64 size) { madvise(data, round_up(size, kPage), MADV_DONTNEED); }

void BackingStore::unmap_guarded(u8* data, u64 size) {
  munmap(data - kPage, round_up(size, kPage) + 2 * kPage);
}

}  // namespace cuwhy::memory
