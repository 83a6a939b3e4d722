#pragma once

#include <pthread.h>

#include <mutex>

namespace cuwhy {

// A forked child would otherwise find the mutex locked for ever by a thread that it does not have.
// Construct one for each mutex, at namespace scope.
template <std::mutex& mutex>
struct HeldAcrossFork {
  HeldAcrossFork() {
    const auto unlock = [] { mutex.unlock(); };
    pthread_atfork([] { mutex.lock(); }, unlock, unlock);
  }
};

}  // namespace cuwhy
