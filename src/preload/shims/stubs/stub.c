#include "../resolve.h"
#include "load_core.h"

void* stub_resolve(const char* name, void** slot) {
  static __typeof__(cuwhy_resolve)* resolve;
  if (!resolve) resolve = (__typeof__(resolve))core_function("cuwhy_resolve");
  return resolve(STUB_LIBRARY, STUB_MAJOR, name, slot);
}
