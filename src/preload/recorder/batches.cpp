#include "preload/recorder/batches.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "preload/recorder/per_process.h"

namespace cuwhy::recorder {
namespace {

constexpr u64 kMostWaitingBytes = u64{1} << 30;
// The GPU lags behind by up to a thousand launches, which may be many small steps.
constexpr u64 kLaunchesOfLag = 2048;
constexpr u64 kMostStepsOfLag = 256;
constexpr u64 kMostBytesOfLag = u64{64} << 20;
// By how much a thread or an accumulation window may read ahead, where no copy shows it.
constexpr u64 kMostStepsAhead = 32;

struct Kept {
  std::vector<std::string_view> rest;
  u64 bytes = 0;
  u64 launches = 0;               // Before it was loaded.
  bool is_done_with = false;      // By the host.
  bool may_be_converted = false;  // And so in use unseen.
  // Copies from the ring, once a later batch has taken its place there.
  std::string manifest;
  std::string start;
};

struct Held {
  std::mutex mutex;
  std::map<u64, Kept, std::greater<>> by_step;
};

void make_room(Recording& recording, Held& held, u64 newest) {
  const std::vector<u64> needed = steps_still_needed(recording);
  const u64 latest_on_gpu = latest_step_on_gpu(recording);
  u64 bytes = 0;
  // Those that have waited longest are the next to be used.
  std::vector<u64> dropped;
  for (auto at = held.by_step.rbegin(); at != held.by_step.rend() && at->first + kBatches <= newest; ++at) {
    auto& [step, kept] = *at;
    kept.is_done_with = !std::ranges::binary_search(needed, step);
    kept.may_be_converted = step > latest_on_gpu && newest - step < kMostStepsAhead;
    const bool may_be_running =
        (kept.may_be_converted || recording.ring().launches - kept.launches < kLaunchesOfLag) &&
        kept.rest.empty() && newest - step < kMostStepsOfLag &&
        (newest - step) * kept.bytes < kMostBytesOfLag;
    if (kept.is_done_with ? !may_be_running : (bytes += kept.bytes) > kMostWaitingBytes) {
      dropped.push_back(step);
    } else if (step + kBatches == newest) {
      const Batch& batch = recording.ring().batches[step % kBatches];
      const std::string_view slot(batch.bytes.data(), batch.bytes.size());
      kept.manifest = slot.substr(0, batch.manifest_size);
      kept.start = slot.substr(kept.manifest.size(), batch.data_size);
    }
  }
  for (const u64 step : dropped) held.by_step.erase(step);
}

}  // namespace

u64 keep_batch(Recording& recording, std::string_view manifest, std::vector<std::string_view> pieces,
               std::span<const Range> sources) {
  auto& held = per_process<Held>(recording);
  const std::scoped_lock lock(held.mutex);
  if (recording.is_frozen()) return 0;
  Ring& ring = recording.ring();
  const u64 step = std::atomic_ref(ring.step).fetch_add(1) + 1;
  note_loaded_batch(recording, step, sources);
  // The job may go on for hours after an error that the GPU lets pass.
  if (ring.broken_rule.time != 0 || ring.overrun.time != 0) return step;
  make_room(recording, held, step);
  Batch& batch = ring.batches[step % kBatches];
  std::atomic_ref(batch.step).store(0);
  if (manifest.size() > kBatchBytes) return step;
  size_t end = manifest.copy(batch.bytes.data(), manifest.size());
  auto piece = pieces.begin();
  for (; piece != pieces.end() && piece->size() <= kBatchBytes - end; ++piece)
    end += piece->copy(batch.bytes.data() + end, piece->size());
  batch.manifest_size = manifest.size();
  batch.data_size = end - manifest.size();
  std::atomic_ref(batch.step).store(step);
  Kept& kept = held.by_step[step] = {{piece, pieces.end()}, end, ring.launches};
  for (const std::string_view each : kept.rest) kept.bytes += each.size();
  return step;
}

bool is_batch_kept(Recording& recording, u64 step) {
  auto& held = per_process<Held>(recording);
  const std::scoped_lock lock(held.mutex);
  return held.by_step.contains(step);
}

void drop_batches(Recording& recording) {
  auto& held = per_process<Held>(recording);
  const std::scoped_lock lock(held.mutex);
  held.by_step.clear();
}

void spill_batches(Recording& recording) {
  auto& held = per_process<Held>(recording);
  const std::scoped_lock lock(held.mutex);
  const BrokenRule& rule = recording.ring().broken_rule;
  for (const auto& [step, kept] : held.by_step) {
    // Its value is looked for in all of them, and may lie in a far one by chance.
    if (kept.is_done_with && !kept.may_be_converted && rule.time != 0 &&
        (step + kBatches <= rule.step || rule.step + kBatches <= step))
      continue;
    const auto path = [&, step = step](const char* suffix) {
      return fmt::format("{}{}{}", recording.stem(), suffix, step);
    };
    std::vector<std::string_view> pieces = kept.rest;
    if (!kept.manifest.empty()) {
      write_whole(path(kSpilledManifestSuffix), {{kept.manifest}});
      pieces.insert(pieces.begin(), kept.start);
    }
    if (!pieces.empty()) write_whole(path(kSpillSuffix), pieces);
  }
}

}  // namespace cuwhy::recorder
