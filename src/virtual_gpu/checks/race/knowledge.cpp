#include "virtual_gpu/checks/race/knowledge.h"

#include "virtual_gpu/engine/lane_mask.h"

namespace cuwhy::checks {
namespace {

constexpr u32 kWholeBlock = engine::kMostWarps;

u64 key_of(u64 block, u32 warp) { return block * (kWholeBlock + 1) + warp; }

}  // namespace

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

View join(const View& older, const View& newer) {
  if (!older || older == newer) return newer;
  if (!newer) return older;
  return std::make_shared<Knowledge>(Moment{}, 0, std::vector{newer, older});
}

void Search::restart(View root) {
  *this = {};
  root_ = std::move(root);
  if (root_) unread_.push_back(root_.get());
}

bool Search::finds(const Moment& access, u64 effort) {
  for (const u32 warp : {kWholeBlock, access.warp}) {
    const auto found = until_.find(key_of(access.block, warp));
    if (found != until_.end() && access.time < found->second) return true;
  }
  for (; effort > 0 && !unread_.empty(); --effort) {
    const Knowledge& known = *unread_.front();
    unread_.pop_front();
    for (const View& parent : known.parents) {
      if (parent && met_.insert(parent.get()).second) unread_.push_back(parent.get());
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
