// Where in the program the calling thread is.
#pragma once

#include "preload/recorder/recording.h"

namespace cuwhy::recorder {

// The first call from a place unwinds the stack. Later ones only compare return addresses.
// `name` must stay at its address for as long as `identity` stands for it.
Text current_site(Recording& recording, Kind kind, const char* name, u64 identity);

// For a call that gives the GPU no work of the program's.
Text host_site(Recording& recording);

}  // namespace cuwhy::recorder
