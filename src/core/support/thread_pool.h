#pragma once

#include <pthread.h>

#include <functional>

namespace cuwhy {

// A detached thread that takes no signals: the program's handlers expect to run on the program's threads.
pthread_t start_thread(const char* name, std::function<void()> work);

// How many threads `run_on_workers` can use, the caller included: the cores that this process may run
// on, or CUWHY_THREADS.
unsigned worker_count();

// Calls `work` on the caller and on up to `workers - 1` standing threads, and returns when every call has.
// A thread that is busy or wakes late is left out, so `work` must draw its items from a shared queue.
// It must not throw. Threads start at first use, and again in a forked child.
void run_on_workers(unsigned workers, const std::function<void()>& work);

}  // namespace cuwhy
