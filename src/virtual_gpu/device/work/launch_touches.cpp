#include "virtual_gpu/device/work/launch_touches.h"

#include <algorithm>

namespace cuwhy::device {
namespace {

using engine::AccessKind;

// A small launch that writes to a huge allocation must not pay for a search of all of it.
constexpr u64 kAlwaysSearched = 64 << 10;
constexpr u64 kSearchedForEachThread = 1024;

}  // namespace

LaunchTouches::LaunchTouches(const memory::AddressSpace& memory, engine::MemoryObserver* next, bool exact)
    : memory_(memory), next_(next), is_exact_(exact) {}

void LaunchTouches::reaching(const memory::Extent& extent, AccessKind kind, u64 address) {
  if (next_ != nullptr) next_->reaching(extent, kind, address);
  if (is_exact_) return;
  std::atomic<u64>& lowest = entry_for(extent, use_for({kind})).lowest_seen;
  const u64 offset = address - extent.address;
  for (u64 known = lowest; offset < known;) lowest.compare_exchange_weak(known, offset);
}

engine::ByteFeed* LaunchTouches::new_feed() {
  if (!is_exact_) return nullptr;
  const std::lock_guard lock(mutex_);
  return &feeds_.emplace_back(memory_, [this](const memory::Extent& extent, Use use) -> TouchedBytes& {
    return *entry_for(extent, use).bytes;
  });
}

LaunchTouches::Entry& LaunchTouches::entry_for(const memory::Extent& extent, Use use) {
  const u64 place = (extent.address >> memory::kRangeBits) * 4 + static_cast<u64>(use);
  std::atomic<Entry*>& recent = recent_[place % recent_.size()];
  Entry* entry = recent.load(std::memory_order_acquire);
  if (entry != nullptr && entry->extent.address == extent.address) return *entry;
  const std::lock_guard lock(mutex_);
  entry = &entries_[{extent.address, use}];
  if (entry->extent.address == 0) {
    if (is_exact_) entry->bytes.emplace(extent.size);
    entry->extent = extent;
    entry->use = use;
  }
  recent.store(entry, std::memory_order_release);
  return *entry;
}

std::vector<Touch> LaunchTouches::gathered(u64 threads) {
  for (TouchFeed& feed : feeds_) feed.hand_in();
  std::vector<Touch> touches;
  touches.reserve(entries_.size());
  for (auto& [key, entry] : entries_) {
    const u64 size = entry.extent.size;
    const bool small = size <= kAlwaysSearched || size / kSearchedForEachThread <= threads;
    touches.push_back(
        {.extent = entry.extent,
         .use = entry.use,
         .bytes = entry.bytes ? entry.bytes->all() : ByteSet(0, small ? size : 0),
         .sample = entry.lowest_seen < size ? ByteSet(entry.lowest_seen, entry.lowest_seen + 1) : ByteSet()});
  }
  return touches;
}

}  // namespace cuwhy::device
