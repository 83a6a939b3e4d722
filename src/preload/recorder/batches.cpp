#include "preload/recorder/batches.h"

#include <fmt/core.h>
#include <pthread.h>

#include <algorithm>

namespace cuwhy::recorder {
namespace {

struct Held {
  std::mutex mutex;
  std::array<std::vector<std::string_view>, kBatches> pieces;
};

// A forked child starts with none.
Held& held() {
  static Held* current = [] {
    pthread_atfork(nullptr, nullptr, [] { new (&held()) Held; });
    return new Held;
  }();
  return *current;
}

}  // namespace

void keep_batch(Recording& recording, std::string_view manifest, std::vector<std::string_view> pieces) {
  const std::scoped_lock lock(held().mutex);
  if (recording.is_frozen()) return;
  Ring& ring = recording.ring();
  const u64 step = std::atomic_ref(ring.step).fetch_add(1) + 1;
  Batch& batch = ring.batches[step % kBatches];
  std::atomic_ref(batch.step).store(0);
  held().pieces[step % kBatches].clear();
  if (manifest.size() > kBatchBytes) return;
  size_t end = manifest.copy(batch.bytes.data(), manifest.size());
  auto piece = pieces.begin();
  for (; piece != pieces.end() && piece->size() <= kBatchBytes - end; ++piece)
    end += piece->copy(batch.bytes.data() + end, piece->size());
  batch.manifest_size = manifest.size();
  batch.data_size = end - manifest.size();
  std::atomic_ref(batch.step).store(step);
  pieces.erase(pieces.begin(), piece);
  held().pieces[step % kBatches] = std::move(pieces);
}

void drop_batches() {
  const std::scoped_lock lock(held().mutex);
  held().pieces = {};
}

void spill_batches(Recording& recording) {
  const std::scoped_lock lock(held().mutex);
  // The newest first, in case the disk fills.
  for (u64 age = 0; age < std::min<u64>(kBatches, recording.ring().step); ++age) {
    const size_t slot = (recording.ring().step - age) % kBatches;
    const auto& pieces = held().pieces[slot];
    if (!pieces.empty()) write_whole(fmt::format("{}{}{}", recording.stem(), kSpillSuffix, slot), pieces);
  }
}

}  // namespace cuwhy::recorder
