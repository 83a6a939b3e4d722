// Which batch a launch works on. Programs read ahead, and some move several batches to the GPU before they
// use the first. So a stream works on the batch that it last copied, or was last given a pointer into.
#pragma once

#include <span>
#include <vector>

#include "preload/recorder/recording.h"
#include "preload/recorder/work.h"

namespace cuwhy::recorder {

struct Range {
  u64 address;
  u64 size;

  bool holds(u64 other) const { return other - address < size; }
  bool operator==(const Range&) const = default;
};

void note_loaded_batch(Recording& recording, u64 step, std::span<const Range> on_host);
void note_copy_to_gpu(u64 to, u64 from, u64 size, Handle stream) noexcept;

struct Step {
  u64 number;
  bool is_settled;  // The stream's later launches need not ask, until `changes` counts up.
};

// These give the step of the stream's batch. If no copy of one was seen, that is the latest to be loaded.
Step step_of_work(Recording& recording, Handle context, const Work& work);
u64 step_of_tensor(Recording& recording, Handle context, Handle stream, u64 address);

// Whether just these bytes are where a batch's tensor was copied to.
bool is_a_batchs_tensor(Recording& recording, Range on_gpu);

// No copy of a later batch was seen. If the program converts those on the host, any of them may be in use.
u64 latest_step_on_gpu(Recording& recording);

// In order: those that wait or are in use, and the last that the host is done with, since the GPU lags
// behind.
std::vector<u64> steps_still_needed(Recording& recording);

}  // namespace cuwhy::recorder
