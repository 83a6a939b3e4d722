#include "virtual_gpu/engine/compiler/shortcut_store.h"

#include "virtual_gpu/engine/compiler/tracer.h"

namespace cuwhy::engine {

Junction* ShortcutStore::junctions(const LaunchConfig& config) const {
  for (const Variant* variant = newest_; variant != nullptr; variant = variant->older) {
    if (variant->block == config.block && variant->vectors == config.vectors) return variant->junctions.get();
  }
  return nullptr;
}

Junction* ShortcutStore::add_variant(const LaunchConfig& config) {
  variants_.push_back({config.block, config.vectors,
                       std::make_unique<Junction[]>(junction_count(*config.kernel->program)), newest_});
  newest_ = &variants_.back();
  return variants_.back().junctions.get();
}

bool ShortcutStore::compile(Place start, Block& block) {
  const std::unique_lock lock(compiling_, std::try_to_lock);
  if (!lock) return false;
  if (!facts_) facts_.emplace(block.program());
  Junction* const known = junctions(block.config());
  Junction& junction = (known != nullptr ? known : add_variant(block.config()))[junction_number(start)];
  if (junction.count == Junction::kMostShortcuts) return true;
  ++junction.attempts;
  const auto [trace, reached] = trace_from(start, block, *facts_);
  // A loop may have led back to an earlier op.
  if (!trace && reached.block == start.block && reached.op >= start.op)
    junction.next_junction = reached.op + 1;
  if (auto code = trace ? assemble(*trace, block.registers) : nullptr) {
    shortcuts_.push_back({block.lanes.alive(), trace->outcome, std::move(code)});
    if (!junction.list)
      junction.list = std::make_unique<std::array<const Shortcut*, Junction::kMostShortcuts>>();
    junction.list->at(junction.count) = &shortcuts_.back();
    ++junction.count;
  }
  return true;
}

}  // namespace cuwhy::engine
