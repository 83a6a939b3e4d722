// The work that last wrote each allocation. python/cuwhy/provenance/lineage follows elements through it.
#pragma once

#include "virtual_gpu/device/work/touch.h"

namespace cuwhy::device {

struct Writer {
  std::string name;
  bool is_kernel = false;
  SharedStack stack;  // In the backward pass, that of the forward one.
  // The kept writers of what it read, and of the part that it left. Those that are not kept pass on theirs.
  std::vector<u64> inputs;
  u64 number = 0;  // Once it is kept.
};

void note_writer(const Work& work);
void forget_writer(u64 allocation);

// Its number, or 0 if it is unknown or not kept. One that is kept outlives its values, among the latest.
u64 writer_of(u64 allocation, bool keeps);
std::shared_ptr<const Writer> kept_writer(u64 number);

// Where the program asked for the work that is running, or for the result whose gradient it computes.
SharedStack stack_of_step();

}  // namespace cuwhy::device
