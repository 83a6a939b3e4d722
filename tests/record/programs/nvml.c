// An NVML with two GPUs. The one on bus BUS has one event, of TYPE and with DATA.
#include <stdint.h>

#ifndef BUS
#define BUS 0
#define TYPE 0
#define DATA 0
#endif

typedef struct {
  char short_address[16];
  unsigned domain, bus, device;
} PciInfo;

typedef struct {
  uintptr_t gpu;
  uint64_t type, data;
} Event;

int nvmlInit_v2(void) { return 0; }
int nvmlEventSetCreate(void) { return 0; }
int nvmlDeviceRegisterEvents(void) { return 0; }

int nvmlDeviceGetCount_v2(unsigned* count) {
  *count = 2;
  return 0;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, uintptr_t* gpu) {
  *gpu = index + 1;
  return 0;
}

int nvmlDeviceGetPciInfo_v3(uintptr_t gpu, PciInfo* info) {
  *info = (PciInfo){.bus = gpu - 1};
  return 0;
}

int nvmlDeviceGetSupportedEventTypes(uintptr_t gpu, uint64_t* types) {
  *types = gpu != 0 ? 0xff : 0;
  return 0;
}

int nvmlEventSetWait_v2(void* events, Event* event) {
  enum { kTimeout = 10 };
  static int calls;
  (void)events;
  *event = (Event){BUS + 1, TYPE, DATA};
  return calls++ == 0 ? 0 : kTimeout;
}
