// Replaces parts of benchmarks/recorder/idle_cuda.c, to be a CUDA that the virtual device is not.
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#ifdef STARTS
int cuInit(void) { return 0; }
int cuDevicePrimaryCtxRetain(void) { return 0; }
int cuCtxSetCurrent(void) { return 0; }
int cuStreamCreate(void) { return 0; }
#endif

#ifdef LAUNCH_RESULT
int cudaLaunchKernel(void) { return LAUNCH_RESULT; }
#else
#ifndef STICKY_ERROR
#define STICKY_ERROR 700
#endif

int cudaDeviceSynchronize(void) { return STICKY_ERROR; }

// The third launch starts and never ends.
int cuStreamWriteValue32_v2(void* stream, uint32_t* address, uint32_t value) {
#ifdef REFUSES_MARKERS
  return 801;
#endif
  static int writes;
  if (++writes <= 5) *address = value;
  return 0;
}

int cuMemHostRegister_v2(void* host, size_t size) {
  FILE* maps = fopen("/proc/self/maps", "r");
  int in_file = 0;
  char line[4096];
  while (fgets(line, sizeof line, maps) != NULL) {
    uintptr_t begin, end;
    sscanf(line, "%lx-%lx", &begin, &end);
    in_file |= (uintptr_t)host >= begin && (uintptr_t)host < end && strchr(line, '/') != NULL;
  }
  fclose(maps);
  return in_file;
}
#endif
