// NVTX's memory extension, through which a pool tells tools of its pieces. nvToolsExtMem.h has the
// structures.
#include <algorithm>
#include <span>

#include "preload/shims/resolve.h"
#include "virtual_gpu/device/call_site.h"
#include "virtual_gpu/device/machine.h"
#include "virtual_gpu/device/work/written.h"
#include "virtual_gpu/memory/pieces.h"

namespace cuwhy::shims {
namespace {

using namespace device;

constexpr u32 kSubAllocator = 1;
constexpr u32 kVirtualAddress = 1;

struct Range {
  u64 size;
  u64 address;
};

struct Heap {
  u64 header;
  u32 usage;
  u32 type;
  u64 range_size;
  const Range* range;
};

template <class Element>
struct Elements {
  u64 count;
  u64 pitch;
  const u8* data;

  const Element& operator[](u64 index) const {
    return *reinterpret_cast<const Element*>(data + index * pitch);
  }
};

struct NewRegions {
  u32 header;
  u32 type;
  u64 heap;
  Elements<Range> ranges;
  u64* handles;
};

template <class Element>
struct Batch {
  u32 header;
  u32 type;
  Elements<Element> elements;
};

// A heap's or a region's handle is its address.
template <class Change>
void change_pool(u64 address, Change change) noexcept {
  if (!has_started()) return;
  try {
    const Call span("NVTX", Needs::Cleanup);
    const auto pieces = span.may_proceed() ? machine().memory.pieces_at(address) : nullptr;
    if (pieces) change(*pieces, machine().memory.extent_at(address));
  } catch (const std::exception&) {
    // The pool keeps the bounds that it had.
  }
}

u64 register_heap(const void* /*domain*/, const Heap* heap) noexcept {
  if (heap == nullptr || heap->usage != kSubAllocator || heap->type != kVirtualAddress ||
      heap->range == nullptr)
    return ~u64{0};
  const Range range = *heap->range;
  change_pool(range.address, [range](memory::Pieces& pieces, const memory::Extent& whole) {
    if (whole.bytes_at(range.address, range.size) == nullptr) return;
    pieces.add_heap(range.address, range.size);
    // The init check knows allocations, not their pieces.
    note_written(whole.address, whole.size, {});
  });
  return range.address;
}

template <void (memory::Pieces::*change)(u64)>
void change_at(const void* /*domain*/, u64 address) noexcept {
  change_pool(address,
              [address](memory::Pieces& pieces, const memory::Extent&) { (pieces.*change)(address); });
}

void add_regions(const Elements<Range>& ranges) {
  for (u64 index = 0; index < ranges.count; ++index) {
    const Range range = ranges[index];
    change_pool(range.address, [range](memory::Pieces& pieces, const memory::Extent& whole) {
      if (whole.bytes_at(range.address, range.size) != nullptr)
        pieces.add({range.address, range.size, current_stack()});
    });
  }
}

void register_regions(const void* /*domain*/, const NewRegions* batch) noexcept {
  if (batch == nullptr || batch->type != kVirtualAddress) return;
  add_regions(batch->ranges);
  for (u64 index = 0; batch->handles != nullptr && index < batch->ranges.count; ++index)
    batch->handles[index] = batch->ranges[index].address;
}

void resize_regions(const void* /*domain*/, const Batch<Range>* batch) noexcept {
  if (batch != nullptr && batch->type == kVirtualAddress) add_regions(batch->elements);
}

void unregister_regions(const void* domain, const Batch<u64>* batch) noexcept {
  for (u64 index = 0; batch != nullptr && index < batch->elements.count; ++index)
    change_at<&memory::Pieces::remove>(domain, batch->elements[index]);
}

}  // namespace
}  // namespace cuwhy::shims

void cuwhy_fill_nvtx_slots(void** slots, unsigned long count) {
  using namespace cuwhy::shims;
  using cuwhy::memory::Pieces;
  const std::array functions = {reinterpret_cast<void*>(register_heap),
                                reinterpret_cast<void*>(change_at<&Pieces::remove_heap>),
                                reinterpret_cast<void*>(change_at<&Pieces::clear_heap>),
                                reinterpret_cast<void*>(register_regions),
                                reinterpret_cast<void*>(resize_regions),
                                reinterpret_cast<void*>(unregister_regions)};
  std::copy_n(functions.begin(), std::min(functions.size(), count), slots);
}
