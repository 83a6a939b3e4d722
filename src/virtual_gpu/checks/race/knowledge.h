// Which accesses of other warps and blocks happen before a warp's next one. Vector clocks would grow with
// the grid at every release. A view is a node of a graph instead: joining is one allocation, and the graph
// is searched only when two accesses really conflict.
#pragma once

#include <deque>
#include <memory>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "core/support/integers.h"

namespace cuwhy::checks {

struct Knowledge;
using View = std::shared_ptr<const Knowledge>;  // Null knows nothing.

// Times are the block's own.
struct Moment {
  u64 block = 0;
  u32 warp = 0;
  u32 time = 0;
};

struct Knowledge {
  Knowledge(Moment own, u32 whole_block, std::vector<View> others)
      : until(own), block_until(whole_block), parents(std::move(others)) {}
  ~Knowledge();

  Moment until;                       // What this warp did before then,
  u32 block_until;                    // what its whole block did before this time,
  mutable std::vector<View> parents;  // and all that these know.
};

View join(const View& older, const View& newer);

// Reads a view's graph, the newest first, and only as far as the questions need.
class Search {
 public:
  static constexpr u64 kToTheEnd = ~u64{0};

  void restart(View root);
  const View& root() const { return root_; }
  // Reads at most `effort` more nodes.
  bool finds(const Moment& access, u64 effort);

 private:
  View root_;
  std::deque<const Knowledge*> unread_;
  std::unordered_set<const Knowledge*> met_;
  std::unordered_map<u64, u32> until_;  // By block and warp.
};

}  // namespace cuwhy::checks
