// Where in the program the calling thread is. The first call from a place unwinds the stack, and later ones
// only compare frames and return addresses.
#pragma once

#include <optional>

#include "preload/recorder/recording.h"
#include "preload/recorder/work.h"

namespace cuwhy::recorder {

// `work` lies in the frame of the call that gives it. Its name must stay at its address for as long as its
// identity stands for it.
Text site_of(Recording& recording, const Work& work);
// The same, if this thread has been here before. The kernel need not be looked up for this.
std::optional<Text> known_site_of(const Recording& recording, const Work& work);

// For a call that gives the GPU no work of the program's.
Text host_site(Recording& recording);

}  // namespace cuwhy::recorder
