// Runs the faulting block again under observation, and leaves global memory as it found it.
#pragma once

#include <vector>

#include "virtual_gpu/engine/device_runtime.h"
#include "virtual_gpu/engine/execution/block.h"

namespace cuwhy::cause {

// An observer throws this when it has seen enough.
struct Stop {};

// A value to stand in global memory for one run.
struct Patch {
  u64 address = 0;
  u32 size = 0;
  u64 bits = 0;
};

// For a run whose end is all that matters.
class Bystander : public engine::Listener {
  void before(engine::Block& /*block*/, const engine::Op& /*op*/) override {}
  void before_branch(engine::Block& /*block*/, const engine::BasicBlock& /*from*/) override {}
};

class Rerun : private engine::Listener, private engine::MemoryObserver, private engine::ByteFeed {
 public:
  enum class End : u8 { Finished, Stopped, Faulted, GaveUp };

  Rerun(engine::LaunchConfig config, u64 block);
  Rerun(const Rerun&) = delete;
  Rerun& operator=(const Rerun&) = delete;

  End run(engine::Listener& observer, const std::optional<Patch>& patch = {});
  // Whether the block writes to this place in global memory before it ends or faults.
  bool overwrites(u64 address);
  const engine::LaunchConfig& config() const { return config_; }
  // After End::Faulted.
  const engine::Fault& fault() const { return fault_; }
  bool gave_up() const { return work_left_ < 0; }

 private:
  struct Saved {
    u8* place;
    u64 size;
  };

  void before(engine::Block& block, const engine::Op& op) override;
  void before_branch(engine::Block& block, const engine::BasicBlock& from) override;
  void reaching(const memory::Extent& extent, engine::AccessKind kind, u64 address) override;
  engine::ByteFeed* new_feed() override { return this; }
  void add(const engine::Stripes& stripes, Manner manner) override;
  void add(const u64* addresses, const engine::ActiveLanes& active, u64 offset, u32 size,
           Manner manner) override;
  // As far as the bytes lie inside their allocation. Returns where they begin.
  u8* save(u64 address, u64 size);
  void restore();
  void spend(i64 work);
  End run_to_end();

  engine::LaunchConfig config_;
  engine::MemoryObserver* launch_observer_;  // A bundle needs what the trials reach too.
  std::optional<engine::DeviceRuntime> unheeded_runtime_;
  u64 index_;
  std::unique_ptr<engine::Block> block_;
  engine::Fault fault_;
  u64 watched_ = 0;
  bool wrote_watched_ = false;
  std::vector<Saved> saved_;
  std::vector<u8> saved_bytes_;
  // For all runs together. It counts work and not time, so that every run gives the same explanation.
  i64 work_left_ = 30'000'000;
};

}  // namespace cuwhy::cause
