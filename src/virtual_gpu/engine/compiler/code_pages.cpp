#include "virtual_gpu/engine/compiler/code_pages.h"

#include <sys/mman.h>

#include <atomic>

namespace cuwhy::engine {
namespace {

constexpr size_t kPage = 4096;
// This also keeps the number of mappings far below the system's limit.
constexpr size_t kMostBytes = 64 << 20;

std::atomic<size_t> bytes_in_use = 0;

}  // namespace

std::unique_ptr<CodePages> CodePages::reserve(size_t size) {
  if (bytes_in_use + size > kMostBytes) return nullptr;
  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return nullptr;
  bytes_in_use += size;
  return std::unique_ptr<CodePages>(new CodePages(static_cast<u8*>(start), size));
}

CodePages::~CodePages() {
  munmap(start_, size_);
  bytes_in_use -= size_;
}

bool CodePages::seal(size_t used) {
  used = round_up(used, kPage);
  if (used < size_ && munmap(start_ + used, size_ - used) == 0) {
    bytes_in_use -= size_ - used;
    size_ = used;
  }
  return mprotect(start_, size_, PROT_READ | PROT_EXEC) == 0;
}

}  // namespace cuwhy::engine
