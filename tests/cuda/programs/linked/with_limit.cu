// Launches `many_counts` of the PTX file in the variable PTX, through the driver's linker.
#include <cuda.h>

#include <array>

#include "../cases.h"

CASE(limit_of_an_input) {
  int* data = zeros(1024);
  CUjit_option option = CU_JIT_MAX_REGISTERS;
  std::array<size_t, 1> values{64};
  CUlinkState link = nullptr;
  void* image = nullptr;
  size_t size = 0;
  CUmodule module = nullptr;
  CUfunction kernel = nullptr;
  OK(cuLinkCreate(0, nullptr, nullptr, &link));
  OK(cuLinkAddFile(link, CU_JIT_INPUT_PTX, std::getenv("PTX"), fixed ? 1 : 0, &option,
                   reinterpret_cast<void**>(values.data())));
  OK(cuLinkComplete(link, &image, &size));
  OK(cuModuleLoadData(&module, image));
  OK(cuModuleGetFunction(&kernel, module, "_Z11many_countsPKiPii"));
  int rounds = 1;
  std::array<void*, 3> arguments{&data, &data, &rounds};
  OK(cuLaunchKernel(kernel, 1, 1, 1, 1024, 1, 1, 0, nullptr, arguments.data(), nullptr));
}
