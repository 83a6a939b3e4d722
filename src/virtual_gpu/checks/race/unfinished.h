// The asynchronous operations on a block's shared memory. The engine ends each at once, so this keeps which
// of them a GPU might not have ended yet.
#pragma once

#include <array>
#include <optional>
#include <unordered_map>
#include <vector>

#include "virtual_gpu/checks/race/shared_words.h"
#include "virtual_gpu/engine/execution/block.h"

namespace cuwhy::checks {

class Unfinished {
 public:
  // The last such operation on a word.
  struct Operation {
    u32 op = 0;
    u32 group = 0;     // Among its thread's; or how many waits its mbarrier had let pass.
    u32 mbarrier = 0;  // Its address.
    u16 thread = 0;
    engine::Queue queue = engine::Queue::None;
    bool writes = false;
  };

  void start_block();
  bool any() const { return any_; }

  Operation start(const engine::Block& block, const engine::Op& op, u32 thread, bool writes);

  void commit(const engine::Block& block, engine::Queue queue);
  void await(const engine::Block& block, const engine::Op& op, u32 time);
  void await_at_mbarrier(const engine::Block& block, const engine::Op& op);
  void pass_mbarrier(u32 address) { ++passes_[address]; }

  // The block's time at which its own thread waited for it, or 0 if it ended at an mbarrier.
  std::optional<u32> end_of(const Operation& operation);
  // One that nothing has waited for.
  std::optional<Operation> first_in(engine::Queue queue);

  SharedWords<Operation> words;

 private:
  // The groups before `end` have ended once the mbarrier lets a further wait pass.
  struct Arrival {
    u32 end = 0;
    u32 mbarrier = 0;
    u32 passes = 0;
  };

  struct Groups {
    std::vector<Arrival> arrivals;
    u32 committed = 0;
    std::vector<u32> ends;
  };

  Groups& groups_of(engine::Queue queue, u32 thread);

  bool any_ = false;
  std::array<std::vector<Groups>, 4> groups_;  // By queue and thread.
  std::unordered_map<u32, u32> passes_;
};

}  // namespace cuwhy::checks
