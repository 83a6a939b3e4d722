// PTX ISA, "Async proxy": bulk copies and `wgmma` see a store to shared memory only after a
// `fence.proxy.async`. Any thread's fence counts here, so a fence in the wrong thread can pass.
#pragma once

#include "virtual_gpu/checks/race/shared_words.h"

namespace cuwhy::checks {

class UnfencedStores {
 public:
  // The last one to a word.
  struct Store {
    u64 fences = 0;  // Before it.
    u32 op = 0;
    u32 thread = 0;
  };

  void fence() { ++fences_; }
  Store now(u32 op, u32 thread) const { return {fences_, op, thread}; }
  bool is_unfenced(const Store& store) const { return store.fences == fences_; }

  SharedWords<Store> words;

 private:
  u64 fences_ = 1;
};

}  // namespace cuwhy::checks
