// `--capture KERNEL`: saves a launch's code, arguments and memory before it runs, as the draft of a bundle.
#pragma once

#include "preload/recorder/recording.h"

namespace cuwhy::recorder {

struct Work;

bool captures_kernels();

// Waits for the stream. Each capture replaces the one before, unless that has overrun its memory.
void capture_if_wanted(Recording& recording, const Work& work, const Launch& launch, const Context& gpu);

// One of the pieces into which the program's allocator has cut a CUDA allocation.
struct Block {
  u64 address;
  u64 size;
  u64 used;  // 0 if it is free.
};

// Gives them in order of address, ended by one at address 0, or null. It may take the GIL.
using BlockLister = const Block* (*)();
void set_block_lister(BlockLister lister);

}  // namespace cuwhy::recorder
