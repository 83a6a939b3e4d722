#include "core/support/thread_pool.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <csignal>
#include <cstdlib>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

namespace cuwhy {
namespace {

class Pool {
 public:
  void run(unsigned helpers, const std::function<void()>& work) {
    const std::unique_lock in_use(in_use_, std::try_to_lock);
    if (!in_use) return work();
    {
      const std::lock_guard lock(mutex_);
      while (threads_.size() < helpers) {
        threads_.push_back(start_thread("cuwhy-worker", [this] { serve(); }));
        avoided_core_ = kNoCore;
      }
      keep_off_this_core();
      work_ = &work;
      vacancies_ = helpers;
    }
    posted_.notify_all();
    work();
    std::unique_lock lock(mutex_);
    vacancies_ = 0;
    finished_.wait(lock, [this] { return running_ == 0; });
  }

 private:
  static constexpr int kNoCore = -1;

  // OpenMP's idle threads spin for a while after each CPU operator. No core then looks free, and the system
  // would often wake a worker on the one that its caller is busy on.
  void keep_off_this_core() {
    const int core = sched_getcpu();
    cpu_set_t others;
    if (core == std::exchange(avoided_core_, core) || core == kNoCore ||
        sched_getaffinity(0, sizeof others, &others) != 0)
      return;
    CPU_CLR(core, &others);
    if (CPU_COUNT(&others) < static_cast<int>(threads_.size())) return;
    for (const pthread_t thread : threads_) pthread_setaffinity_np(thread, sizeof others, &others);
  }

  void serve() {
    std::unique_lock lock(mutex_);
    while (true) {
      posted_.wait(lock, [this] { return vacancies_ > 0; });
      --vacancies_;
      ++running_;
      lock.unlock();
      (*work_)();
      lock.lock();
      if (--running_ == 0) finished_.notify_one();
    }
  }

  std::mutex in_use_;
  std::mutex mutex_;
  std::condition_variable posted_;
  std::condition_variable finished_;
  const std::function<void()>* work_ = nullptr;
  std::vector<pthread_t> threads_;
  int avoided_core_ = kNoCore;
  unsigned vacancies_ = 0;
  unsigned running_ = 0;
};

// Never destroyed: its threads may outlive static destructors. A forked child has none of them.
Pool& pool() {
  static Pool* current = [] {
    pthread_atfork(nullptr, nullptr, [] { current = new Pool; });
    return new Pool;
  }();
  return *current;
}

}  // namespace

pthread_t start_thread(const char* name, std::function<void()> work) {
  sigset_t all;
  sigset_t previous;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &previous);
  std::thread thread(std::move(work));
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  const pthread_t handle = thread.native_handle();
  pthread_setname_np(handle, name);
  thread.detach();
  return handle;
}

unsigned worker_count() {
  static const unsigned count = [] {
    constexpr long kMostThreads = 1024;
    if (const char* text = std::getenv("CUWHY_THREADS")) {
      return static_cast<unsigned>(std::clamp(std::strtol(text, nullptr, 10), 1L, kMostThreads));
    }
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return 1U;
    return static_cast<unsigned>(CPU_COUNT(&allowed));
  }();
  return count;
}

void run_on_workers(unsigned workers, const std::function<void()>& work) {
  workers = std::min(workers, worker_count());
  if (workers <= 1) return work();
  pool().run(workers - 1, work);
}

}  // namespace cuwhy
