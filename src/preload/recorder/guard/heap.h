// The books of one context's guarded allocations. It makes no CUDA call, and its user holds `mutex`.
#pragma once

#include <deque>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "preload/recorder/guard/slot.h"

namespace cuwhy::recorder {

struct Slot {
  enum class State : u8 { Live, Freed, Unmapped };

  SlotMemory memory;
  State state = State::Live;
  Text allocated = 0;
  Text freed = 0;
  u16 graph_number = 0;                       // In `Witness::is_unmapped`, if a graph checks its zones.
  bool is_in_graph = false;                   // Then it is never reused: a replay after its free must fault.
  std::atomic<int> checks = 0;                // That are about to be launched.
  u32 given_to_peers = 0;                     // A bit for each context.
  std::vector<std::weak_ptr<Slot>> pointees;  // If the host has copied a table of pointers into it.

 private:
  friend class Heap;
  std::optional<StreamKey> freed_in_;
  u64 frees_before_ = 0;
  u64 bytes_freed_before_ = 0;
  std::list<std::shared_ptr<Slot>>::iterator place_;  // Among the live or the freed.
};

using SharedSlot = std::shared_ptr<Slot>;

GuardedTensor describe(const Slot& slot, Text name = 0);

class Heap {
 public:
  explicit Heap(u64 budget) : budget_(budget) {}

  // The one that a pointer is in or next to, in whatever state.
  SharedSlot near(u64 pointer) const;
  const std::list<SharedSlot>& live() const { return live_; }  // The oldest first.
  std::vector<SharedSlot> mapped() const;
  u64 live_bytes() const { return live_bytes_; }
  u64 peak_bytes() const { return peak_bytes_; }

  bool can_afford_pages(const SlotMemory& planned) const;
  // By how much it would pass the budget, which is what the slots may take beyond the program's own peak.
  u64 excess_with(const SlotMemory& planned) const;

  // One that was freed in this stream, and if `aged`, long enough ago to catch a use after that. Null if
  // none.
  SharedSlot reuse(const StreamKey& stream, u64 size, bool aged);
  SharedSlot add(const SlotMemory& memory);
  // Without a stream it cannot be reused.
  void free(const SharedSlot& slot, Text site, std::optional<StreamKey> stream);

  // Their caller unmaps the slots, which count against the budget until `bury`. One that is being checked
  // stays.
  bool retire(const SharedSlot& slot);
  std::vector<SharedSlot> retire_oldest(u64 bytes);
  std::vector<SharedSlot> retire_those_in_graphs();
  // Call it once they are unmapped. Returns those that have been remembered long enough, and are no longer.
  std::vector<SharedSlot> bury(const std::vector<SharedSlot>& unmapped);

  u16 number_for_graph();

  std::mutex mutex;

 private:
  void make_live(const SharedSlot& slot);
  void take_from_freed(Slot& slot);

  u64 budget_;
  std::map<u64, SharedSlot> by_end_;
  std::list<SharedSlot> live_;
  std::list<SharedSlot> freed_;
  std::multimap<std::pair<StreamKey, u64>, SharedSlot> reusable_;
  std::vector<SharedSlot> freed_in_graphs_;
  std::deque<SharedSlot> unmapped_;
  u64 live_bytes_ = 0;
  u64 peak_bytes_ = 0;
  u64 mapped_bytes_ = 0;
  u64 page_padding_ = 0;
  u64 frees_ = 0;
  u64 bytes_freed_ = 0;
  u16 graph_numbers_ = 0;
};

}  // namespace cuwhy::recorder
