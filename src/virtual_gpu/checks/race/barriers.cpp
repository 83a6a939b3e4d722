#include "virtual_gpu/checks/race/barriers.h"

namespace cuwhy::checks {

using engine::Block;
using engine::Effect;
using engine::for_each_bit;
using engine::kWarpSize;
using engine::LaneMask;

void Barriers::start_block() {
  for_each_bit(std::exchange(open_, 0), [this](u32 number) { barriers_[number] = {}; });
  have_met_ = {};
}

// Whole warps may reach a barrier with a count from different places: producers and consumers do.
void Barriers::join_barrier(const Block& block, Barrier& barrier, const Arrival& arrival) {
  bool merged = false;
  for (Arrival& earlier : barrier.arrivals) {
    if (earlier.op == arrival.op) {
      earlier.lanes |= arrival.lanes;
      merged = true;
    } else if (earlier.op->effect == Effect::AlignedBarrier && arrival.op->effect == Effect::AlignedBarrier &&
               (!arrival.counts_threads || (earlier.lanes.warp_bits() & arrival.lanes.warp_bits()) != 0)) {
      Hazard hazard{.kind = Hazard::Kind::DivergentBarrier,
                    .site = site_of(block, *earlier.op, earlier.lanes.lowest()),
                    .other = site_of(block, *arrival.op, arrival.lanes.lowest())};
      if (arrival.op < earlier.op) std::swap(hazard.site, hazard.other);
      hazards_.add(hazard);
    }
  }
  if (!merged) barrier.arrivals.push_back(arrival);
  if (arrival.op->effect != Effect::Arrival) return;
  for_each_bit(arrival.lanes.warp_bits(), [&](u32 warp) {
    barrier.of_those_gone_on = join(barrier.of_those_gone_on, order_.view_of(warp));
  });
}

void Barriers::arrive(const Block& block, const engine::Op& op) {
  const engine::ActiveLanes& active = block.active();
  const bool one_barrier = block.registers[op.input(0)].shape == engine::kUniform;
  if (active.everyone && one_barrier && open_ == 0 && op.effect != Effect::Arrival)
    return order_.meet_in_block();
  for (u32 warp = active.first_warp; warp < active.end_warp; ++warp) {
    if (active.mask.warps[warp] == 0) continue;
    Arrival arrival{.op = &op};
    arrival.lanes.warps[warp] = active.mask.warps[warp];
    const u32 lane = arrival.lanes.lowest();
    const u32 number = block.registers.value(op.input(0), lane) % barriers_.size();
    arrival.counts_threads = block.registers.value(op.input(1), lane) != 0;
    open_ |= 1U << number;
    join_barrier(block, barriers_[number], arrival);
  }
}

void Barriers::complete(const Block& block) {
  for_each_bit(open_, [&](u32 number) {
    if (!block.lanes.barrier_idle(number)) return;
    open_ &= ~(1U << number);
    const Barrier barrier = std::exchange(barriers_[number], {});
    LaneMask waited;
    for (const Arrival& arrival : barrier.arrivals) {
      if (arrival.op->effect != Effect::Arrival) waited |= arrival.lanes;
    }
    if (!barrier.of_those_gone_on && block.lanes.alive().without(waited).empty())
      return order_.meet_in_block();
    std::vector<View> views{barrier.of_those_gone_on};
    for_each_bit(waited.warp_bits(), [&](u32 warp) { views.push_back(order_.view_of(warp)); });
    const View all = std::make_shared<Knowledge>(Moment{}, 0, std::move(views));
    for_each_bit(waited.warp_bits(), [&](u32 warp) { order_.learn(warp, all); });
  });
}

void Barriers::check_masks(const Block& block, const engine::BasicBlock& code, u32 warp) {
  const u32 here = block.active().mask.warps[warp];
  const u32 alive = block.lanes.alive().warps[warp];
  const auto site = [&](u32 bit) {
    const u32 lane = warp * kWarpSize + bit;
    const auto mask = static_cast<u32>(block.registers.value(code.members, lane));
    return Site{.position = code.gather_position, .block = block.index(), .thread = lane, .mask = mask};
  };
  for (u32 rest = here; rest != 0;) {
    const u32 bit = std::countr_zero(rest);
    const Site leader = site(bit);
    rest &= ~(leader.mask | 1U << bit);
    if ((leader.mask >> bit & 1) == 0) {
      hazards_.add({.kind = Hazard::Kind::OutsideOwnMask, .site = leader, .other = leader});
      continue;
    }
    if (block.registers[code.members].shape != engine::kUniform) {
      for_each_bit(leader.mask & here, [&](u32 member) {
        const Site other = site(member);
        if (((other.mask ^ leader.mask) & alive) == 0) return;
        hazards_.add({.kind = Hazard::Kind::MasksDiffer, .site = leader, .other = other});
      });
    }
    if ((have_met_.warps[warp] >> bit & 1) == 0) {
      order_.meet_in_warp(warp, leader.mask, alive);
      have_met_.warps[warp] |= leader.mask & alive;
    }
  }
  have_met_.warps[warp] &= ~here;
}

void Barriers::gather(const Block& block, const engine::BasicBlock& code) {
  catch_up(block);
  const engine::ActiveLanes& active = block.active();
  const engine::Register& members = block.registers[code.members];
  const bool is_plain = active.dense && members.shape == engine::kUniform &&
                        static_cast<u32>(members.value.base) == engine::kFullWarp;
  for (u32 warp = active.first_warp; warp < active.end_warp; ++warp) {
    if (is_plain && have_met_.warps[warp] == 0) {
      order_.meet_in_warp(warp, engine::kFullWarp, engine::kFullWarp);
    } else {
      check_masks(block, code, warp);
    }
  }
}

}  // namespace cuwhy::checks
