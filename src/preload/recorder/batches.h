// The latest batches, and those that still wait for their turn. What fits in the ring is copied there at
// once. The rest stays where the program has it, and is written out at the first sign of a fault.
#pragma once

#include <vector>

#include "preload/recorder/batch_use.h"

namespace cuwhy::recorder {

// Begins the next step, and returns it. The pieces that end past `kBatchBytes` must stay in memory while the
// batch is kept. `sources` is where the program has its tensors.
u64 keep_batch(Recording& recording, std::string_view manifest, std::vector<std::string_view> pieces,
               std::span<const Range> sources);
bool is_batch_kept(Recording& recording, u64 step);
void drop_batches(Recording& recording);
void spill_batches(Recording& recording);

}  // namespace cuwhy::recorder
