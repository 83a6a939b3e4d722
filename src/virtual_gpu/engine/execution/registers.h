// The registers of all threads of a block, and which of those threads are executing.
#pragma once

#include <cstdlib>
#include <memory>
#include <optional>
#include <vector>

#include "virtual_gpu/engine/execution/affine.h"
#include "virtual_gpu/engine/vector_unit.h"

namespace cuwhy::engine {

// Ordered so that the bitwise or of several is the most general of them.
enum Shape : u8 { kUniform = 0, kAffine = 1, kVector = 3 };

struct Register {
  Affine value;   // Unless the shape is kVector.
  u64 epoch = 0;  // The block that last wrote it, or the launch for what all blocks share.
  Shape shape = kUniform;
  bool filled = false;  // Its lanes hold its value, whatever the shape.
};

class Registers {
 public:
  // Beyond the program's, with lanes but no shape.
  static constexpr u32 kSpares = 10;

  void start_launch(u32 count, u32 warps, VectorUnit unit);
  void start_block() { block_epoch_ = ++last_epoch_; }

  ActiveLanes active;

  VectorUnit unit() const { return unit_; }
  u32 warps() const { return warps_; }
  const Register& operator[](Slot slot) const { return registers_[slot.index]; }

  u64 value(Slot slot, u32 lane) const {
    const Register& held = registers_[slot.index];
    if (held.shape != kVector) return slot.wide ? held.value.at(lane) : static_cast<u32>(held.value.at(lane));
    return slot.wide ? static_cast<const u64*>(storage(slot))[lane]
                     : static_cast<const u32*>(storage(slot))[lane];
  }

  // The value as one element a lane, valid in the active warps at least.
  template <class Lane = void>
  const Lane* lanes(Slot slot) {
    if (!registers_[slot.index].filled) fill(slot);
    return static_cast<const Lane*>(storage(slot));
  }

  // The same, for a register that is known to be filled.
  const void* filled_lanes(Slot slot) const { return storage(slot); }

  // The active lanes in which a predicate holds.
  LaneMask where(Slot predicate);
  // The same for the active warps alone, and whether it holds in any of their lanes and fails in any.
  struct Votes {
    bool any;
    bool all;
  };
  Votes vote(Slot predicate, LaneMask& holds);

  // Gives a register that was just written as a vector its affine form, if it has one.
  void recognize(Slot slot);

  // Whether the inactive lanes of this register hold nothing that is still needed.
  bool may_overwrite(Slot slot) const { return active.everyone || slot.transient || !is_written(slot); }
  bool is_written(Slot slot) const { return registers_[slot.index].epoch == block_epoch_; }

  void write(Slot slot, const Affine& value) {
    if (!may_overwrite(slot)) return merge(slot, value);
    // Field by field: a wide copy would have to wait for the narrow stores that made the value.
    Register& held = registers_[slot.index];
    held.shape = value.uniform() ? kUniform : kAffine;
    held.filled = false;
    held.value.base = value.base;
    held.value.per_lane = value.per_lane;
    held.value.per_warp = value.per_warp;
    held.epoch = block_epoch_;
  }

  void write_uniform(Slot slot, u64 value) { write(slot, {value}); }

  // For a caller that writes exactly the active lanes, or whole warps where `may_overwrite`.
  template <class Lane = void>
  Lane* lanes_to_write(Slot slot) {
    if (must_fill_to_write(slot)) fill(slot);
    return static_cast<Lane*>(become_vector(slot));
  }

  bool must_fill_to_write(Slot slot) const { return !may_overwrite(slot) && !registers_[slot.index].filled; }

  void* become_vector(Slot slot) {
    Register& held = registers_[slot.index];
    held.epoch = block_epoch_;
    held.shape = kVector;
    held.filled = true;
    return storage(slot);
  }

  void write_lane(Slot slot, u32 lane, u64 value) {
    if (!registers_[slot.index].filled) fill(slot);
    if (slot.wide) {
      lanes_to_write<u64>(slot)[lane] = value;
    } else {
      lanes_to_write<u32>(slot)[lane] = static_cast<u32>(value);
    }
  }

  // Room for one register's lanes; `write_scratch` copies the active ones.
  template <class Lane = void>
  Lane* scratch() {
    return static_cast<Lane*>(storage(spare(0, false)));
  }
  void write_scratch(Slot slot) { write_active(slot, scratch()); }
  void write_active(Slot slot, const void* lanes);

  bool holds_for_launch(Slot slot) const { return registers_[slot.index].epoch == launch_epoch_; }
  void keep_for_launch(Slot slot) { registers_[slot.index].epoch = launch_epoch_; }

  u64 fingerprint() const;

  // For compiled code.
  Slot spare(u32 number, bool wide) const { return {.index = count_ + number, .wide = wide}; }
  size_t offset_of(Slot slot) const { return size_t{slot.index} * pitch_; }
  Register* descriptors() { return registers_.data(); }
  u8* all_storage() { return storage_.get(); }
  u64 block_epoch() const { return block_epoch_; }

 private:
  void* storage(Slot slot) const { return storage_.get() + offset_of(slot); }
  void fill(Slot slot);
  void spread(const Affine& value, bool wide, void* lanes, u32 first_warp, u32 end_warp) const;
  void merge(Slot slot, Affine value);

  struct Free {
    void operator()(u8* bytes) const { std::free(bytes); }
  };

  std::vector<Register> registers_;
  std::unique_ptr<u8, Free> storage_;
  size_t capacity_ = 0;
  size_t pitch_ = 0;
  u32 count_ = 0;
  u32 warps_ = 0;
  VectorUnit unit_{};
  u64 last_epoch_ = 0;
  u64 launch_epoch_ = 0;
  u64 block_epoch_ = 0;
};

// If the active warps are full, and their lanes have one.
std::optional<Affine> affine_form(const void* lanes, bool wide, const ActiveLanes& active, VectorUnit unit);

// Folds bytes into a hash, to tell whether a block's state repeats.
u64 fold_bytes(u64 hash, const void* bytes, size_t size);

}  // namespace cuwhy::engine
