// The undefined bits of a block's registers. A register without any costs nothing.
#pragma once

#include <memory>
#include <vector>

#include "virtual_gpu/engine/lane_mask.h"
#include "virtual_gpu/engine/program.h"

namespace cuwhy::checks {

// What is undefined in one lane's value.
struct Taint {
  static constexpr u64 kNoOffset = ~u64{0};

  u64 bits = 0;
  u64 offset = kNoOffset;  // In the origin, if it was read from there.
  u32 source = 0;          // The tracker's number for the origin and the instruction that read it.
};

class UndefinedRegisters {
 public:
  void start_block(u32 registers) {
    if (tainted_ == 0 && by_slot_.size() == registers) return;
    for (u32 index = 0; index < by_slot_.size(); ++index) release(index);
    by_slot_.resize(registers);
  }

  bool empty() const { return tainted_ == 0; }
  bool has(engine::Slot slot) const { return by_slot_[slot.index] != nullptr; }

  // Those of `among` in which some bit is undefined.
  engine::LaneMask lanes(engine::Slot slot, const engine::LaneMask& among) const {
    return has(slot) ? among.without(among.without(by_slot_[slot.index]->lanes)) : engine::LaneMask{};
  }

  Taint at(engine::Slot slot, u32 lane) const {
    const Shadow* shadow = by_slot_[slot.index].get();
    return shadow != nullptr && shadow->lanes.has(lane) ? shadow->taints[lane] : Taint{};
  }

  // The lane has been defined first.
  void taint(engine::Slot slot, u32 lane, const Taint& taint) {
    if (taint.bits == 0) return;
    std::unique_ptr<Shadow>& shadow = by_slot_[slot.index];
    if (!shadow) {
      if (spare_.empty()) spare_.push_back(std::make_unique<Shadow>());
      shadow = std::move(spare_.back());
      spare_.pop_back();
      shadow->lanes = {};
      ++tainted_;
    }
    shadow->lanes.add(lane);
    shadow->taints[lane] = taint;
  }

  void define(engine::Slot slot, const engine::ActiveLanes& active) {
    if (!has(slot)) return;
    engine::LaneMask& lanes = by_slot_[slot.index]->lanes;
    lanes = lanes.without(active.mask);
    if (active.everyone || slot.transient || lanes.empty()) release(slot.index);
  }

 private:
  struct Shadow {
    engine::LaneMask lanes;
    std::array<Taint, engine::kMostLanes> taints;
  };

  void release(u32 index) {
    if (!by_slot_[index]) return;
    spare_.push_back(std::move(by_slot_[index]));
    --tainted_;
  }

  std::vector<std::unique_ptr<Shadow>> by_slot_;
  std::vector<std::unique_ptr<Shadow>> spare_;
  u32 tainted_ = 0;
};

}  // namespace cuwhy::checks
