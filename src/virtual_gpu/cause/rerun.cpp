#include "virtual_gpu/cause/rerun.h"

#include <algorithm>
#include <cstring>

#include "virtual_gpu/engine/execution/float_mode.h"

namespace cuwhy::cause {

using engine::Block;
using engine::Opcode;

Rerun::Rerun(engine::LaunchConfig config, u64 block)
    : config_(std::move(config)),
      launch_observer_(config_.observer),
      index_(block),
      block_(std::make_unique<Block>()) {
  config_.observer = this;
  config_.print = config_.print_error = nullptr;
  config_.block_started = nullptr;
  config_.early_observer = nullptr;
  if (const engine::DeviceRuntime* real = config_.device_runtime)
    config_.device_runtime = &unheeded_runtime_.emplace(real->module, real->error_for);
}

Rerun::End Rerun::run(engine::Listener& observer, const std::optional<Patch>& patch) {
  const engine::FloatMode mode;
  block_->start_launch(config_);
  block_->start(index_);
  block_->listen(this);
  block_->listen(&observer);
  if (u8* place = patch ? save(patch->address, patch->size) : nullptr)
    std::memcpy(place, &patch->bits, saved_.back().size);
  const End end = run_to_end();
  restore();
  return end;
}

bool Rerun::overwrites(u64 address) {
  watched_ = address;
  wrote_watched_ = false;
  Bystander bystander;
  return run(bystander) == End::GaveUp || wrote_watched_;
}

// Alone, a block that waits for another would wait for ever.
Rerun::End Rerun::run_to_end() try {
  constexpr u32 kMostWaits = 4096;
  for (u32 waits = 0; waits < kMostWaits;) {
    const Block::State state = block_->run();
    if (state == Block::State::Finished) return End::Finished;
    if (state == Block::State::Repeating) break;
    if (state == Block::State::Waiting) ++waits;
  }
  return End::GaveUp;
} catch (const Stop&) {
  return gave_up() ? End::GaveUp : End::Stopped;
} catch (const engine::Fault& fault) {
  fault_ = fault;
  return End::Faulted;
}

void Rerun::reaching(const memory::Extent& extent, engine::AccessKind kind, u64 address) {
  if (launch_observer_ != nullptr) launch_observer_->reaching(extent, kind, address);
}

void Rerun::add(const engine::Stripes& stripes, Manner manner) {
  if (manner.kind == engine::AccessKind::Read) return;
  for (u64 row = 0, begin = stripes.begin; row < stripes.count; ++row, begin += stripes.stride) {
    if (!engine::is_in_window(begin)) save(begin, stripes.width);
    wrote_watched_ |= watched_ - begin < stripes.width;
  }
}

void Rerun::add(const u64* addresses, const engine::ActiveLanes& active, u64 offset, u32 size,
                Manner manner) {
  if (manner.kind != engine::AccessKind::Read)
    active.for_each([&](u32 lane) { add({addresses[lane] + offset, size}, manner); });
}

u8* Rerun::save(u64 address, u64 size) {
  const engine::Region region =
      block_->memory.region_at(address, engine::Space::Global, engine::AccessKind::Read);
  if (!region.contains(address, 1)) return nullptr;
  u8* const place = region.pointer(address, 0);
  size = std::min(size, region.address + region.size - address);
  saved_bytes_.insert(saved_bytes_.end(), place, place + size);
  saved_.push_back({place, size});
  return place;
}

void Rerun::restore() {
  for (; !saved_.empty(); saved_.pop_back()) {
    const size_t start = saved_bytes_.size() - saved_.back().size;
    std::memcpy(saved_.back().place, &saved_bytes_[start], saved_.back().size);
    saved_bytes_.resize(start);
  }
}

void Rerun::spend(i64 work) {
  work_left_ -= work;
  if (gave_up()) throw Stop{};
}

void Rerun::before(Block& block, const engine::Op& op) {
  constexpr i64 kDispatch = 4;
  constexpr i64 kSavedWarp = 256;
  const i64 warps = block.active().end_warp - block.active().first_warp;
  spend(kDispatch + warps);
  const bool stores_fragment = op.effect == engine::Effect::Matrix && op.output_count == 0;
  if (op.opcode == Opcode::Store || op.opcode == Opcode::Atomic || stores_fragment) spend(warps * kSavedWarp);
}

void Rerun::before_branch(Block& /*block*/, const engine::BasicBlock& /*from*/) { spend(1); }

}  // namespace cuwhy::cause
