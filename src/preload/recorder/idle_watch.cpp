#include "preload/recorder/idle_watch.h"

#include <pthread.h>

#include <chrono>
#include <csignal>
#include <thread>
#include <utility>

#include "preload/recorder/faults.h"
#include "preload/recorder/own_kernels.h"
#include "preload/recorder/per_process.h"

namespace cuwhy::recorder {
namespace {

constexpr auto kPause = std::chrono::milliseconds(500);

struct IdleWatch {
  std::atomic<bool> is_started = false;
};

void* watch_for_evidence(void* started) {
  const Recording& recording = *static_cast<Recording*>(started);
  bool was_there = false;
  bool has_told = false;
  i64 broken_at = 0;
  // It waits a round for each, since the operator may yet refuse its arguments and withdraw the test.
  while (!recording.is_frozen()) {
    if (std::exchange(was_there, has_evidence())) look_for_evidence();
    const i64 before = std::exchange(broken_at, std::atomic_ref(recording.ring().broken_rule.time).load());
    if (before != 0 && before == broken_at && !std::exchange(has_told, true))
      tell_of_evidence("an operator was given a bad value");
    std::this_thread::sleep_for(kPause);
  }
  return nullptr;
}

}  // namespace

void start_idle_watch(Recording& recording) {
  if (per_process<IdleWatch>(recording).is_started.exchange(true)) return;
  // The program's signals must go to its own threads.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  if (pthread_t thread{}; pthread_create(&thread, nullptr, watch_for_evidence, &recording) == 0)
    pthread_detach(thread);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

}  // namespace cuwhy::recorder
