#include "preload/recorder/guard/heap.h"

#include <algorithm>
#include <utility>

#include "preload/recorder/own_kernels.h"

namespace cuwhy::recorder {
namespace {

// A freed slot waits for this many more frees, or for a quarter of the budget.
constexpr u64 kQuarantine = 256;
constexpr size_t kRememberedUnmapped = 4096;

u64 end_of(const SlotMemory& memory) { return memory.address + memory.size + memory.zone_after; }

u64 page_padding_of(const SlotMemory& memory) { return memory.granule != 0 ? memory.padding() : 0; }

}  // namespace

GuardedTensor describe(const Slot& slot, Text name) {
  return {slot.memory.address, slot.memory.size, slot.allocated, slot.freed, name, slot.memory.granule != 0};
}

SharedSlot Heap::near(u64 pointer) const {
  const auto found = by_end_.lower_bound(pointer);
  return found != by_end_.end() && found->second->memory.is_near(pointer) ? found->second : nullptr;
}

std::vector<SharedSlot> Heap::mapped() const {
  std::vector<SharedSlot> slots(live_.begin(), live_.end());
  slots.insert(slots.end(), freed_.begin(), freed_.end());
  return slots;
}

bool Heap::can_afford_pages(const SlotMemory& planned) const {
  // Small tensors are many, and must not leave the large ones without.
  return page_padding_ + planned.padding() <= budget_ / (planned.size < planned.padding() ? 4 : 2);
}

u64 Heap::excess_with(const SlotMemory& planned) const {
  const u64 allowed = std::max(peak_bytes_, live_bytes_ + planned.size) + budget_;
  return std::max(mapped_bytes_ + planned.bytes, allowed) - allowed;
}

void Heap::make_live(const SharedSlot& slot) {
  slot->state = Slot::State::Live;
  slot->freed = 0;
  slot->pointees.clear();
  slot->place_ = live_.insert(live_.end(), slot);
  live_bytes_ += slot->memory.size;
  peak_bytes_ = std::max(peak_bytes_, live_bytes_);
}

void Heap::take_from_freed(Slot& slot) {
  freed_.erase(slot.place_);
  if (!slot.freed_in_) return;
  const auto [first, end] = reusable_.equal_range({*slot.freed_in_, slot.memory.size});
  reusable_.erase(std::find_if(first, end, [&](const auto& each) { return each.second.get() == &slot; }));
}

SharedSlot Heap::reuse(const StreamKey& stream, u64 size, bool aged) {
  const auto [oldest, end] = reusable_.equal_range({stream, size});
  if (oldest == end) return nullptr;
  SharedSlot slot = oldest->second;
  if (aged && frees_ - slot->frees_before_ < kQuarantine &&
      bytes_freed_ - slot->bytes_freed_before_ < budget_ / 4)
    return nullptr;
  take_from_freed(*slot);
  make_live(slot);
  return slot;
}

SharedSlot Heap::add(const SlotMemory& memory) {
  auto slot = std::make_shared<Slot>();
  slot->memory = memory;
  by_end_[end_of(memory)] = slot;
  mapped_bytes_ += memory.bytes;
  page_padding_ += page_padding_of(memory);
  make_live(slot);
  return slot;
}

void Heap::free(const SharedSlot& slot, Text site, std::optional<StreamKey> stream) {
  freed_.splice(freed_.end(), live_, slot->place_);
  live_bytes_ -= slot->memory.size;
  slot->state = Slot::State::Freed;
  slot->freed = site;
  slot->freed_in_ = slot->is_in_graph ? std::nullopt : stream;
  slot->frees_before_ = ++frees_;
  slot->bytes_freed_before_ = bytes_freed_ += slot->memory.bytes;
  if (slot->freed_in_) reusable_.emplace(std::pair(*slot->freed_in_, slot->memory.size), slot);
  if (slot->is_in_graph) freed_in_graphs_.push_back(slot);
}

bool Heap::retire(const SharedSlot& slot) {
  if (slot->state != Slot::State::Freed || slot->checks != 0) return false;
  take_from_freed(*slot);
  slot->state = Slot::State::Unmapped;
  // The driver will give its addresses to others.
  if (slot->memory.granule == 0) by_end_.erase(end_of(slot->memory));
  return true;
}

std::vector<SharedSlot> Heap::retire_oldest(u64 bytes) {
  std::vector<SharedSlot> retired;
  u64 gained = 0;
  for (auto next = freed_.begin(); next != freed_.end() && gained < bytes;) {
    const SharedSlot slot = *next++;
    if (!retire(slot)) continue;
    gained += slot->memory.bytes;
    retired.push_back(slot);
  }
  return retired;
}

std::vector<SharedSlot> Heap::retire_those_in_graphs() {
  std::vector<SharedSlot> retired = std::exchange(freed_in_graphs_, {});
  std::erase_if(retired, [this](const SharedSlot& slot) { return !retire(slot); });
  return retired;
}

std::vector<SharedSlot> Heap::bury(const std::vector<SharedSlot>& unmapped) {
  for (const SharedSlot& slot : unmapped) {
    mapped_bytes_ -= slot->memory.bytes;
    page_padding_ -= page_padding_of(slot->memory);
    if (slot->memory.granule != 0) unmapped_.push_back(slot);
  }
  std::vector<SharedSlot> forgotten;
  for (; unmapped_.size() > kRememberedUnmapped; unmapped_.pop_front()) {
    by_end_.erase(end_of(unmapped_.front()->memory));
    forgotten.push_back(unmapped_.front());
  }
  return forgotten;
}

u16 Heap::number_for_graph() { return graph_numbers_ + 1U < kGraphSlots ? ++graph_numbers_ : 0; }

}  // namespace cuwhy::recorder
