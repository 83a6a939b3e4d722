#include "virtual_gpu/checks/hazard.h"

#include "virtual_gpu/engine/execution/block.h"

namespace cuwhy::checks {

Site site_of(const engine::Block& block, const engine::Op& op, u32 thread) {
  const engine::Program& program = block.program();
  return {.position = program.op_positions[program.number_of(op)], .block = block.index(), .thread = thread};
}

Hazard::Reach Hazard::reach() const {
  if (!is_race()) return Reach::Lanes;
  if (site.block != other.block) return Reach::Blocks;
  return site.thread / engine::kWarpSize != other.thread / engine::kWarpSize ? Reach::Warps : Reach::Lanes;
}

void Hazards::Feed::start_launch(Hazards& hazards) {
  hazards_ = &hazards;
  sent_.clear();
}

// A worker takes its blocks in order, so the first that it sends is its lowest.
void Hazards::Feed::add(const Hazard& hazard) {
  if (!sent_.emplace(hazard.key(), hazard.reach()).second) return;
  const std::lock_guard lock(hazards_->mutex_);
  const auto [known, is_new] = hazards_->hazards_.try_emplace(hazard.key(), hazard);
  Hazard& held = known->second;
  if (std::pair(held.reach(), hazard.site.block) < std::pair(hazard.reach(), held.site.block)) held = hazard;
}

}  // namespace cuwhy::checks
