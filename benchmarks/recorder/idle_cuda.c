// A runtime and driver that do nothing, but for writing the markers. A test may replace any of its functions.
#include <stddef.h>
#include <stdint.h>

#define IDLE __attribute__((weak))

IDLE int cudaLaunchKernel(void) { return 0; }
IDLE int cudaDeviceSynchronize(void) { return 0; }
IDLE void __cudaRegisterFunction(void) {}
IDLE void* __cudaRegisterFatBinary(void* image) { return image; }
IDLE int cuMemHostRegister_v2(void* host, size_t size) { return host == NULL || size == 0; }

IDLE int cuModuleLoadData(void) { return 0; }
IDLE int cuModuleGetFunction(void) { return 0; }
IDLE int cuLaunchKernel(void) { return 0; }

IDLE int cuDeviceGetAttribute(int* value, int attribute) {
  enum { kMajor = 75 };
  *value = attribute == kMajor ? 8 : 0;
  return 0;
}

IDLE int cuDevicePrimaryCtxGetState(int device, unsigned* flags, int* is_active) {
  *flags = 0;
  *is_active = device == 0;
  return 0;
}

IDLE int cuCtxGetCurrent(uintptr_t* context) {
  *context = 1;
  return 0;
}

IDLE int cuCtxGetDevice(int* device) {
  *device = 0;
  return 0;
}

IDLE int cuStreamIsCapturing(void* stream, int* state) {
  (void)stream;
  *state = 0;
  return 0;
}

IDLE int cuMemHostGetDevicePointer_v2(void** address, void* host) {
  *address = host;
  return 0;
}

IDLE int cuStreamWriteValue32_v2(void* stream, uint32_t* address, uint32_t value) {
  (void)stream;
  *address = value;
  return 0;
}
