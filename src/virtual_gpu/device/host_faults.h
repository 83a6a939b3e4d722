// The program's own reads and writes that end in a signal because of CUDA: those through a device pointer,
// and those of results that it has not waited for.
#pragma once

namespace cuwhy::device {

// The handlers that were there before still get every signal but the second kind.
void watch_host_faults();

}  // namespace cuwhy::device
