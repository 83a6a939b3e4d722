#include "virtual_gpu/engine/compiler/shortcuts.h"

#include <algorithm>

#include "virtual_gpu/engine/compiler/shortcut_store.h"

namespace cuwhy::engine {
namespace {

// Compiling takes about as long as interpreting a few dozen times. Each further attempt waits twice as long.
constexpr u32 kMissesToCompile = 32;
constexpr u32 kMostDoublings = 5;
// Trying in vain costs a part of what a shortcut saves.
constexpr int kCreditForFit = 3;
constexpr int kMostCredit = 1000;

}  // namespace

void Shortcuts::start_launch(const LaunchConfig& config) {
  const Program& program = *config.kernel->program;
  config_ = &config;
  taken_ = 0;
  enabled_ = config.compilation != Compilation::Never && config.vectors != VectorUnit::Portable &&
             !(config.observer != nullptr && config.observer->wants_bytes) &&
             RegisterFacts::are_affordable(program);
  if (!enabled_) return;
  junctions_ = config.kernel->shortcuts->junctions(config);
  tallies_.assign(junction_count(program), {});
  cells_.resize(Trace::kMostScalarSteps);
}

bool Shortcuts::fits_and_ran(const Shortcut& shortcut, Block& block) {
  if (!(shortcut.lanes == block.lanes.alive()) || !block.prepare_for(shortcut.outcome)) return false;
  Registers& registers = block.registers;
  return std::bit_cast<TraceFunction>(shortcut.code->start())(
      &block, registers.descriptors(), registers.all_storage(), cells_.data(), registers.block_epoch());
}

const Outcome* Shortcuts::try_each(u32 junction, Block& block) {
  if (junctions_ == nullptr) return nullptr;
  i16& credit = tallies_[junction].credit;
  for (const Shortcut* shortcut : junctions_[junction].shortcuts()) {
    const bool fits = fits_and_ran(*shortcut, block);
    credit = static_cast<i16>(std::clamp(credit + (fits ? kCreditForFit : -1), -kMostCredit, kMostCredit));
    if (!fits) continue;
    ++taken_;
    return &shortcut->outcome;
  }
  return nullptr;
}

bool Shortcuts::is_time_to_compile(u32 junction) {
  const u32 attempts = junctions_ != nullptr ? junctions_[junction].attempts.load() : 0;
  if (config_->compilation == Compilation::Always) return attempts < Junction::kMostShortcuts;
  Tally& tally = tallies_[junction];
  if (++tally.misses < kMissesToCompile << std::min(attempts, kMostDoublings)) return false;
  tally.misses = 0;
  tally.given_up = tally.credit == -kMostCredit;
  return true;
}

const Outcome* Shortcuts::take(Place place, Block& block) {
  const u32 junction = junction_number(place);
  if (tallies_[junction].given_up) return nullptr;
  if (const Outcome* outcome = try_each(junction, block)) return outcome;
  if (!is_time_to_compile(junction)) return nullptr;
  ShortcutStore& store = *config_->kernel->shortcuts;
  // Another worker may have been the first to compile anything for this launch.
  if (junctions_ == nullptr && (junctions_ = store.junctions(*config_)) != nullptr) {
    if (const Outcome* outcome = try_each(junction, block)) return outcome;
  }
  if (!store.compile(place, block)) return nullptr;
  junctions_ = store.junctions(*config_);
  tallies_[junction].given_up |= junctions_[junction].count == 0;
  return try_each(junction, block);
}

u32 Shortcuts::next_chance(Place place) const {
  const u32 next = junctions_ != nullptr ? junctions_[junction_number(place)].next_junction.load() : 0;
  return next != 0 ? next : BasicBlock::kNone;
}

}  // namespace cuwhy::engine
