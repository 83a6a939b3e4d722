// Programs that are hard on the runtime itself.
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <thread>

#include "cases.h"

__global__ void fill(int* data, int value) { data[blockIdx.x * blockDim.x + threadIdx.x] = value; }

void fill_and_check(int value, cudaStream_t stream) {
  int* data = zeros(256);
  fill<<<4, 64, 0, stream>>>(data, value);
  OK(cudaStreamSynchronize(stream));
  REQUIRE(download(data, 256)[255] == value);
  OK(cudaFree(data));
}

void overrun() {
  fill<<<1, 64>>>(zeros(63), 1);
  cudaDeviceSynchronize();
}

CASE(one_fault_among_threads) {
  std::vector<int*> buffers(32);
  for (int*& buffer : buffers) buffer = zeros(64);
  std::vector<std::thread> threads;
  for (int id = 0; id < 32; ++id) {
    threads.emplace_back([id, fixed, data = buffers[id]] {
      for (int step = 0; step < 50; ++step) {
        const bool is_bad = !fixed && id == 7 && step == 25;
        fill<<<1, is_bad ? 65 : 64, 0, cudaStreamPerThread>>>(data, step);
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
}

// Each child is forked while other threads hold the runtime's locks, and leaves through its destructors.
CASE(fork_under_load) {
  fill_and_check(0, nullptr);
  std::atomic<bool> done = false;
  std::vector<std::thread> threads;
  for (int id = 0; id < 4; ++id) {
    threads.emplace_back([&done, id] {
      while (!done) fill_and_check(id, cudaStreamPerThread);
    });
  }
  for (int round = 0; round < 40; ++round) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(60);
      void* data = nullptr;
      std::exit(round % 2 == 0 || cudaMalloc(&data, 4) == cudaErrorInitializationError ? 0 : 3);
    }
    int status = -1;
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
  }
  done = true;
  for (std::thread& thread : threads) thread.join();
}

CASE(killed_after_work) {
  fixed ? fill_and_check(1, nullptr) : overrun();
  raise(SIGKILL);
}

CASE(daemon_outlives_its_parent) {
  const pid_t parent = getpid();
  if (fork() != 0) return;
  setsid();
  fill_and_check(1, nullptr);
  while (getppid() == parent) usleep(1000);
  sleep(3);
  if (!fixed) overrun();
  std::exit(0);
}

CASE(one_launch) { fixed ? fill_and_check(1, nullptr) : overrun(); }

// A refusal looks up the caller's stack in tables that the child inherits, perhaps while they are locked.
CASE(fork_while_others_are_refused) {
  OK(cudaFree(nullptr));
  std::atomic<bool> done = false;
  std::vector<std::thread> threads;
  for (int id = 0; id < 2; ++id) {
    threads.emplace_back([&done] {
      while (!done) REQUIRE(cudaSetDevice(99) == cudaErrorInvalidDevice);
    });
  }
  bool all_ended = true;
  for (int round = 0; round < 300 && all_ended; ++round) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(20);
      _exit(cudaDeviceSynchronize() == cudaErrorInitializationError ? 0 : 3);
    }
    int status = -1;
    all_ended = waitpid(child, &status, 0) == child && status == 0;
  }
  done = true;
  for (std::thread& thread : threads) thread.join();
  REQUIRE(all_ended);
}

// As torchrun's workers do, it leaves the launcher's session.
CASE(worker_that_never_ends) {
  setsid();
  fill_and_check(1, nullptr);
  std::printf("worker %d\n", getpid());
  std::fflush(stdout);
  sleep(100);
}
