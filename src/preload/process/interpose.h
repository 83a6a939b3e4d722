#pragma once

#include <dlfcn.h>

// Takes the place of libc's function in the whole process.
#define INTERPOSED __attribute__((visibility("default")))

// Defines `next_NAME()`, which gives the function that ours hides. It is looked up at load time, because
// dlsym is not safe in a signal handler, and on demand for a library whose constructor runs before ours.
#define DEFINE_NEXT(name)                                                    \
  static __typeof__(&(name)) next_##name(void) {                             \
    static __typeof__(&(name)) function;                                     \
    if (!function) function = (__typeof__(function))dlsym(RTLD_NEXT, #name); \
    return function;                                                         \
  }                                                                          \
  __attribute__((constructor)) static void look_up_##name(void) { next_##name(); }
