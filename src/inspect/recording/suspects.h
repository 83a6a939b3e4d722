// From a recording to the work that the GPU was doing when it stopped.
#pragma once

#include "inspect/recording/snapshot.h"

namespace cuwhy::recorder {

struct Verdict {
  Finding finding;
  const Launch* launch = nullptr;  // In the snapshot. Null if none is to blame.
  u64 step = 0;                    // 0 if it is unknown, or came before the first batch.
  size_t lane = 0;
};

// An error if the process met a fault. A note if it ended without exiting. Else nothing.
std::optional<Verdict> find_suspects(const Snapshot& snapshot);

// Gives the finding the place's kernel, operator and stack.
void place_at(Finding& finding, const Place& place);

// "kernel `gather_rows`", "the library call `cublasSgemm_v2`".
std::string title_of(const Place& place);

}  // namespace cuwhy::recorder
