// No kernels. It finds NVRTC in the global scope, as cuda.bindings does.
#include <dlfcn.h>

#include "cases.h"

CASE(copies) { REQUIRE(download(upload(counting(8)), 8)[7] == 7); }

CASE(nvrtc) {
  const auto version = reinterpret_cast<int (*)(int*, int*)>(dlsym(RTLD_DEFAULT, "nvrtcVersion"));
  int major = 0;
  int minor = 0;
  OK(version(&major, &minor));
  REQUIRE(major == CUDART_VERSION / 1000);
}
