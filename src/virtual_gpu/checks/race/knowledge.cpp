#include "virtual_gpu/checks/race/knowledge.h"

#include <algorithm>

#include "virtual_gpu/engine/lane_mask.h"

namespace cuwhy::checks {
namespace {

constexpr u32 kWholeBlock = engine::kMostWarps;

constexpr size_t kMostIndexed = 2;

u64 key_of(u64 block, u32 warp) { return block * (kWholeBlock + 1) + warp; }

}  // namespace

Knowledge::Knowledge(Moment own, u32 whole_block, std::vector<View> others, bool only_polled)
    : until(own),
      block_until(whole_block),
      parents(std::move(others)),
      is_unacquired(only_polled),
      leads_to_unacquired(only_polled) {
  for (const View& parent : parents) leads_to_unacquired |= parent && parent->leads_to_unacquired;
}

// A chain is as long as a lock was taken often, which is too deep for recursion.
Knowledge::~Knowledge() {
  while (!parents.empty()) {
    const View parent = std::move(parents.back());
    parents.pop_back();
    if (parent.use_count() != 1) continue;
    for (View& grandparent : parent->parents) parents.push_back(std::move(grandparent));
    parent->parents.clear();
  }
}

u64 ReleaseIndex::add(const Knowledge& released) {
  const std::lock_guard lock(mutex_);
  by_block_[released.until.block].push_back({++turns_, released.until, released.block_until});
  return turns_;
}

bool ReleaseIndex::covers(const Moment& access, u64 turn) const {
  const std::lock_guard lock(mutex_);
  const auto found = by_block_.find(access.block);
  if (found == by_block_.end()) return false;
  const auto after = std::ranges::upper_bound(found->second, turn, {}, &Entry::turn);
  if (after == found->second.begin()) return false;
  const Entry& last = *std::prev(after);
  return access.time < last.block_until || (access.warp == last.until.warp && access.time < last.until.time);
}

View join(const View& older, const View& newer) {
  if (!older || older == newer) return newer;
  if (!newer) return older;
  return std::make_shared<Knowledge>(Moment{}, 0, std::vector{newer, older});
}

void Search::restart(View root, bool takes_unacquired) {
  *this = {};
  takes_unacquired_ = takes_unacquired;
  root_ = std::move(root);
  if (root_) queue_.push_back(root_.get());
}

bool Search::finds(const Moment& access, u64 effort) {
  for (const u32 warp : {kWholeBlock, access.warp}) {
    const auto found = until_.find(key_of(access.block, warp));
    if (found != until_.end() && access.time < found->second) return true;
  }
  const auto covers = [&](const Knowledge* known) { return known->index->covers(access, known->turn); };
  if (std::ranges::any_of(indexed_, covers)) return true;
  for (; effort > 0 && read_ < queue_.size(); --effort) {
    const Knowledge& known = *queue_[read_++];
    if (known.is_unacquired && !takes_unacquired_) continue;
    for (const View& parent : known.parents) {
      if (parent && met_.insert(parent.get()).second) queue_.push_back(parent.get());
    }
    if (known.index) {
      if (indexed_.size() < kMostIndexed) indexed_.push_back(&known);
      if (covers(&known)) return true;
    }
    if (known.until.time == 0) continue;
    const auto learn = [&](u32 warp, u32 time) {
      u32& until = until_[key_of(known.until.block, warp)];
      until = std::max(until, time);
      return known.until.block == access.block && access.time < time;
    };
    const bool by_block = learn(kWholeBlock, known.block_until);
    const bool by_warp = learn(known.until.warp, known.until.time) && known.until.warp == access.warp;
    if (by_block || by_warp) return true;
  }
  return false;
}

}  // namespace cuwhy::checks
