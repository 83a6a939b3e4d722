// Which accesses of other warps and blocks happen before a warp's next one. Vector clocks would grow with
// the grid at every release. A view is a node of a graph instead: joining is one allocation, and the graph
// is searched only when two accesses really conflict.
#pragma once

#include <memory>
#include <mutex>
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

// Who released to one address, and in which turn. A grid's barrier makes a chain as long as the grid, and
// this spares each block a walk along it. Safe to use from many threads.
class ReleaseIndex {
 public:
  // Returns its turn.
  u64 add(const Knowledge& released);
  // False proves nothing.
  bool covers(const Moment& access, u64 turn) const;

 private:
  struct Entry {
    u64 turn;
    Moment until;
    u32 block_until;
  };

  mutable std::mutex mutex_;
  std::unordered_map<u64, std::vector<Entry>> by_block_;
  u64 turns_ = 0;
};

struct Knowledge {
  Knowledge(Moment own, u32 whole_block, std::vector<View> others, bool only_polled = false);
  ~Knowledge();

  Moment until;                       // What this warp did before then,
  u32 block_until;                    // what its whole block did before this time,
  mutable std::vector<View> parents;  // and all that these know.
  bool is_unacquired;  // Its parents were seen by a relaxed read, which PTX does not count as order.
  bool leads_to_unacquired;
  std::shared_ptr<ReleaseIndex> index;  // It knows all that was released there up to `turn`.
  u64 turn = 0;
};

View join(const View& older, const View& newer);

// Reads a view's graph, the newest first, and only as far as the questions need.
class Search {
 public:
  static constexpr u64 kToTheEnd = ~u64{0};

  void restart(View root, bool takes_unacquired = false);
  const View& root() const { return root_; }
  // Reads at most `effort` more nodes.
  bool finds(const Moment& access, u64 effort);

 private:
  View root_;
  bool takes_unacquired_ = false;
  std::vector<const Knowledge*> queue_;
  size_t read_ = 0;  // Of `queue_`.
  std::unordered_set<const Knowledge*> met_;
  std::vector<const Knowledge*> indexed_;  // The first few that were read.
  std::unordered_map<u64, u32> until_;     // By block and warp.
};

}  // namespace cuwhy::checks
