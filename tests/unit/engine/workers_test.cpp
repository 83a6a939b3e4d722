#include <gtest/gtest.h>
#include <sched.h>

#include <latch>
#include <thread>

#include "core/support/thread_pool.h"

namespace cuwhy::test {
namespace {

int allowed_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 0;
}

TEST(Workers, LeaveOneCoreToTheCallerWhoKeepsAll) {
  const int cores = allowed_cores();
  const int threads = std::min<int>(2, worker_count());
  const auto caller = std::this_thread::get_id();
  std::latch all_here(threads);
  run_on_workers(threads, [&] {
    all_here.arrive_and_wait();
    EXPECT_EQ(allowed_cores(), std::this_thread::get_id() == caller ? cores : cores - 1);
  });
}

}  // namespace
}  // namespace cuwhy::test
