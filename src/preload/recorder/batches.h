// The latest batches. What fits in the ring is copied there at once. The rest stays where the program has it,
// and is written out when a call first tells of a fault, before the program can abort.
#pragma once

#include <vector>

#include "preload/recorder/recording.h"

namespace cuwhy::recorder {

// Begins the next step. The pieces that end past `kBatchBytes` must stay in memory until `kBatches` more
// were kept, or all are dropped.
void keep_batch(Recording& recording, std::string_view manifest, std::vector<std::string_view> pieces);
void drop_batches();
void spill_batches(Recording& recording);

}  // namespace cuwhy::recorder
