// What the stub libraries know of the core. This header is C.
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

// Gives the function to jump to for this call of `name` in `library` ("cudart", "cublas", …). If it will do
// for every later call too, it is also stored in `slot`.
__attribute__((visibility("default"))) void* cuwhy_resolve(const char* library, int major, const char* name,
                                                           void** slot);

// Redirects the entry points of a runtime that was linked into this binary, which is open as `file`
// and loaded at `base`.
__attribute__((visibility("default"))) void cuwhy_adopt_static_runtime(const char* path, int file,
                                                                       unsigned long base);

// Puts our functions in the table of NVTX's memory extension.
__attribute__((visibility("default"))) void cuwhy_fill_nvtx_slots(void** slots, unsigned long count);

#ifdef __cplusplus
}
#endif
