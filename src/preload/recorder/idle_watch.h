// A server may sit idle after its fault until it is killed, and what our kernels found would die with it.
#pragma once

#include "preload/recorder/recording.h"

namespace cuwhy::recorder {

// Starts, once for each recording, a thread that saves such evidence, and tells of a bad value. It makes no
// CUDA call.
void start_idle_watch(Recording& recording);

}  // namespace cuwhy::recorder
