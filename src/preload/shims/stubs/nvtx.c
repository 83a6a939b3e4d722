// NVTX loads the library that NVTX_INJECTION64_PATH names. This one serves only its memory extension, so a
// program that just marks ranges never loads the core for it.
#include <stddef.h>
#include <stdint.h>

#include "../resolve.h"
#include "load_core.h"

struct Segment {
  size_t id;
  size_t count;
  void** slots;
};

struct Extension {
  uint16_t version;
  uint16_t size;
  uint16_t id;
  uint16_t compatibility;
  size_t segment_count;
  const struct Segment* segments;
};

__attribute__((visibility("default"))) int InitializeInjectionNvtxExtension(
    const struct Extension* extension) {
  enum { kMemory = 1, kKnownLayout = 0x0102 };
  if (extension->id == kMemory && extension->compatibility == kKnownLayout && extension->segment_count > 0) {
    ((__typeof__(&cuwhy_fill_nvtx_slots))core_function("cuwhy_fill_nvtx_slots"))(extension->segments->slots,
                                                                                 extension->segments->count);
  }
  return 1;
}
