// Preloaded into a program, it tells when that makes memory executable.
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdio>

extern "C" int mprotect(void* addr, size_t len, int prot) noexcept {
  if ((prot & PROT_EXEC) != 0) std::fputs("new machine code\n", stderr);
  return static_cast<int>(syscall(SYS_mprotect, addr, len, prot));
}
