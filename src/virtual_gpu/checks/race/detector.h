// Finds one block's accesses that conflict with earlier ones and are not ordered after them.
#pragma once

#include "virtual_gpu/checks/race/barriers.h"
#include "virtual_gpu/checks/race/launch_state.h"
#include "virtual_gpu/checks/race/triton_loads.h"
#include "virtual_gpu/checks/race/unfenced.h"
#include "virtual_gpu/checks/race/unfinished.h"
#include "virtual_gpu/engine/execution/access.h"

namespace cuwhy::checks {

class RaceDetector {
 public:
  explicit RaceDetector(Hazards::Feed& hazards) : hazards_(hazards), barriers_(order_, hazards) {}

  void start_launch(const engine::Block& block, RaceState& launch);
  void start_block(const engine::Block& block);
  void finish_block(const engine::Block& block);

  void before(const engine::Block& block, const engine::Op& op) {
    barriers_.catch_up(block);
    if (op.effect >= engine::Effect::Fence) synchronize(block, op);
  }
  void after(const engine::Block& block, const engine::Op& op) {
    if (access_is_open_) finish_access(block, op);
  }
  void gathered(const engine::Block& block, const engine::BasicBlock& code) { barriers_.gather(block, code); }
  void gathered_warps(u32 warps) {
    engine::for_each_bit(
        warps, [this](u32 warp) { order_.meet_in_warp(warp, engine::kFullWarp, engine::kFullWarp); });
  }
  bool is_quiet() const { return !barriers_.any_is_open(); }
  void accessing(const engine::Block& block, const engine::Op& op, const engine::MemoryAccess& access);

 private:
  static constexpr size_t kObservations = 2048;

  // The access that is being entered. Its offsets count from the start of a line.
  struct Current {
    const engine::Block* block = nullptr;
    const engine::Op* op = nullptr;
    Line* lines = nullptr;
    CellArena* arena = nullptr;
    u64 address = 0;  // Of offset 0.
    const u8* data = nullptr;
    u32 epoch = 0;
    u32 size = 0;
    Stamp stamp = 0;    // Without the thread.
    Stamp horizon = 0;  // The block's own stamps below this are from before its last barrier.
  };

  // Two stores in no order, which is harmless if their values are the same.
  struct Clash {
    Stamp earlier;
    u32 lane;
    u32 size;
    u64 offset;
  };

  // The last of the block's threads that read an address with a strong access, and used the value.
  struct Observation {
    u64 address = 0;
    Stamp stamp = 0;
  };

  // detector.cpp: what a block does.
  void synchronize(const engine::Block& block, const engine::Op& op);
  bool find_history(const engine::MemoryAccess& access);
  void note_store(const engine::Op& op);
  void note_triton_load(const engine::MemoryAccess& access);
  void note_strong(const engine::MemoryAccess& access);
  void meet_in_warpgroups(const engine::Block& block);
  void finish_access(const engine::Block& block, const engine::Op& op);

  // entering.cpp: the walk over lines and cells.
  template <bool Global>
  class Walk;
  template <bool Global>
  void enter_access(const engine::MemoryAccess& access, const engine::ActiveLanes& active);
  void aim_at(const engine::MemoryAccess& access);
  void enter(const engine::MemoryAccess& access, bool global);
  void enter_shared(const engine::MemoryAccess& access);
  void enter_skipped(Stamp barrier);
  void enter_swapped_bytes(const engine::MemoryAccess& access, bool global);

  // conflicts.cpp: whether a conflict is a race.
  bool judge(Stamp earlier, Stamp stamp, u64 offset, u32 size);
  bool is_ordered(Stamp earlier, u32 lane);
  bool is_outdated(Stamp earlier, u32 lane);
  bool is_idiom(Stamp earlier, Stamp stamp, u64 offset);
  bool stored_it_too(Stamp earlier, u32 lane) const;
  bool stores_same_value(const Clash& clash);
  void settle_clashes();
  bool is_volatile_data(Stamp earlier, Stamp stamp) const;
  void report(Stamp earlier, u32 lane, u64 offset, Hazard::Kind kind = Hazard::Kind::Race);

  // asynchronous.cpp: whether an access waited for the copies and products before it.
  void check_unfinished(const engine::MemoryAccess& access);
  void check_fenced(const engine::MemoryAccess& access);
  bool judge_unfinished(const Unfinished::Operation& earlier, u32 lane, u64 address);
  void note_passed_mbarriers(const engine::Block& block, const engine::Op& op);
  const engine::Op& op_of(Stamp stamp) const { return current_.block->program().ops[format_.op(stamp)]; }
  bool in_this_block(Stamp stamp) const { return ((stamp ^ current_.stamp) & format_.block_bits()) == 0; }
  Observation& observation_of(u64 address) {
    return observations_[(address / 4 + address / 4 / kObservations * 97) % kObservations];
  }

  Hazards::Feed& hazards_;
  Order order_;
  Barriers barriers_;
  RaceState* launch_ = nullptr;
  RaceState::Worker* worker_ = nullptr;
  StampFormat format_;
  Current current_;
  bool access_is_open_ = false;
  bool is_catching_up_ = false;  // With accesses that are known to be harmless.
  u64 stores_begun_ = 0;

  std::vector<Line> shared_lines_;
  std::vector<u32> first_shared_lines_;  // By array.
  CellArena shared_cells_;
  u32 shared_epoch_ = 0;
  u32 shared_since_ = 0;  // A barrier voids all that came before it.

  struct Known {
    u64 address = 0;
    RaceState::Allocation* allocation = nullptr;
  };
  std::array<Known, 64> allocations_{};

  std::vector<Clash> clashes_;
  std::vector<std::pair<u32, u64>> polls_;  // Of the current op: warp and address.
  std::vector<Observation> observations_;   // By a hash of the address; empty if the block has made none.
  // Each op that has stored, and the threads that did.
  std::vector<std::pair<u32, engine::LaneMask>> stores_;
  std::vector<u32> store_numbers_;  // By op: an index into `stores_`, which may be stale.
  Unfinished unfinished_;
  UnfencedStores unfenced_;
  std::vector<std::pair<u32, u32>> mbarrier_waits_;  // Of the current op: lane and address.
  TritonLoads triton_loads_;
  u32 triton_loads_since_ = 0;
};

}  // namespace cuwhy::checks
