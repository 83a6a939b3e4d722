// Gives the bytes of a block's accesses to the launch's observers.
#pragma once

#include "virtual_gpu/engine/execution/affine.h"
#include "virtual_gpu/engine/launch.h"

namespace cuwhy::engine {

class Feeds {
 public:
  using Manner = ByteFeed::Manner;

  void start_launch(const LaunchConfig& config);
  bool are_wanted() const { return all_ != nullptr; }
  bool watch_early_warps() const { return early_ != nullptr; }

  // `waited` has a bit for each warp that comes after the kernel before this one.
  void tell(const Affine& address, const ActiveLanes& active, u32 size, Manner manner, u32 waited);
  void tell(const u64* addresses, const ActiveLanes& active, u64 offset, u32 size, Manner manner, u32 waited);
  void tell(const Stripes& stripes, u32 lane, Manner manner, u32 waited);

 private:
  ByteFeed* all_ = nullptr;
  ByteFeed* early_ = nullptr;
};

}  // namespace cuwhy::engine
