#define _GNU_SOURCE
#include "load_core.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { kOwnFailure = 125 };

void* core_function(const char* name) {
  static const char kCore[] = "/../libcuwhy_core.so";
  char path[PATH_MAX + sizeof kCore];
  Dl_info stub;
  void* function = NULL;
  if (dladdr(kCore, &stub) != 0) {
    const int folder = (int)(strrchr(stub.dli_fname, '/') - stub.dli_fname);
    (void)snprintf(path, sizeof path, "%.*s%s", folder, stub.dli_fname, kCore);
    void* core = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (core != NULL) function = dlsym(core, name);
  }
  if (function != NULL) return function;
  (void)fprintf(stderr, "cuwhy: cannot load its runtime: %s\n", dlerror());
  _exit(kOwnFailure);
}
