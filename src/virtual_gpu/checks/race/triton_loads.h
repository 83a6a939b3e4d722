// Triton has several threads load an element, and only one of them use it and store it back. This tells such
// a store from one to an element that only other warps loaded.
#pragma once

#include <unordered_set>
#include <vector>

#include "core/support/integers.h"

namespace cuwhy::checks {

// The loads since a block's last barrier.
class TritonLoads {
 public:
  void clear() {
    keys_.clear();
    if (!indexed_.empty()) indexed_ = {};
  }

  void add(u32 op, u32 warp, u64 address) {
    const u64 key = key_of(op, warp, address);
    if (keys_.empty() || keys_.back() != key) keys_.push_back(key);
  }

  // Most kernels never ask, so the index is made only here.
  bool has(u32 op, u32 warp, u64 address) {
    indexed_.insert(keys_.begin(), keys_.end());
    keys_.clear();
    return indexed_.contains(key_of(op, warp, address));
  }

 private:
  static u64 key_of(u32 op, u32 warp, u64 address) { return address ^ scramble(u64{op} * 32 + warp + 1); }

  std::vector<u64> keys_;
  std::unordered_set<u64> indexed_;
};

}  // namespace cuwhy::checks
