// The guards of function-local statics (Itanium C++ ABI, "One-time Construction API"). With libstdc++'s, a
// child that is forked while another thread constructs one waits for ever. These note which process is at
// work, so that the child starts over.
#include <cxxabi.h>
#include <unistd.h>

#include <atomic>

namespace {

// The compiler reads the first byte. The rest is ours.
std::atomic_ref<char> is_constructed(__cxxabiv1::__guard* guard) {
  return std::atomic_ref(*reinterpret_cast<char*>(guard));
}

std::atomic_ref<pid_t> constructing_process(__cxxabiv1::__guard* guard) {
  return std::atomic_ref(reinterpret_cast<pid_t*>(guard)[1]);
}

}  // namespace

int __cxxabiv1::__cxa_guard_acquire(__guard* guard) {
  const pid_t self = getpid();
  while (is_constructed(guard) == 0) {
    pid_t other = constructing_process(guard);
    if (other != self && constructing_process(guard).compare_exchange_strong(other, self)) return 1;
    usleep(50);
  }
  return 0;
}

void __cxxabiv1::__cxa_guard_release(__guard* guard) noexcept { is_constructed(guard) = 1; }

void __cxxabiv1::__cxa_guard_abort(__guard* guard) noexcept { constructing_process(guard) = 0; }
