// Launches as NCCL does, with a function from cuGetProcAddress.
#include <dlfcn.h>
#include <stdint.h>

typedef int (*LookUp)(const char* name, void** function, int version, uint64_t flags, int* outcome);
typedef int (*Launch)(void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void*,
                      void**, void**);

int collective(void* kernel, void* stream, void** arguments) {
  const LookUp look_up = (LookUp)dlsym(dlopen("libcuda.so.1", RTLD_LAZY), "cuGetProcAddress_v2");
  void* launch = 0;
  look_up("cuLaunchKernel", &launch, 4000, 0, 0);
  const volatile int result = ((Launch)launch)(kernel, 1, 1, 1, 1, 1, 1, 0, stream, arguments, 0);
  return result;
}
