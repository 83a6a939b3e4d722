// What the text of a kernel says about its registers.
#pragma once

#include <vector>

#include "virtual_gpu/engine/program.h"

namespace cuwhy::engine {

class SlotSet {
 public:
  explicit SlotSet(size_t count) : words_((count + kBits - 1) / kBits) {}

  bool has(Slot slot) const { return (words_[slot.index / kBits] >> slot.index % kBits & 1) != 0; }
  void add(Slot slot) { words_[slot.index / kBits] |= u64{1} << slot.index % kBits; }
  void remove(Slot slot) { words_[slot.index / kBits] &= ~(u64{1} << slot.index % kBits); }

  SlotSet& operator|=(const SlotSet& other) {
    for (size_t word = 0; word < words_.size(); ++word) words_[word] |= other.words_[word];
    return *this;
  }
  bool operator==(const SlotSet&) const = default;

 private:
  static constexpr size_t kBits = 64;

  std::vector<u64> words_;
};

// Of one routine's basic blocks, not those of the functions that it calls. The first is the kernel.
class RegisterFacts {
 public:
  // The facts take a bit for each register in each basic block.
  static bool are_affordable(const Program& program);

  explicit RegisterFacts(const Program& program, size_t routine = 0);

  // Those that may be read before they are written.
  const SlotSet& live_into(u32 block) const { return live_into_[block]; }
  SlotSet live_at(Place place) const;

  // It follows from constants and the block's dimensions alone.
  bool is_fixed(Slot slot) const { return fixed_.has(slot); }
  // It may be computed from the block's index or from memory.
  bool may_vary(Slot slot) const { return slot.transient || varying_.has(slot); }

 private:
  void find_live(const Routine& routine);
  void find_fixed();
  void find_varying();

  const Program& program_;
  std::vector<SlotSet> live_into_;
  SlotSet fixed_;
  SlotSet varying_;
};

}  // namespace cuwhy::engine
