// In front of the virtual device, this leaves it only PyTorch's questions and allocations. All work is
// dropped.
#include <stddef.h>
#include <string.h>

#define NOTHING(name) \
  int name(void) { return 0; }

NOTHING(cudaLaunchKernel)
NOTHING(__cudaLaunchKernel)
NOTHING(cudaLaunchKernelExC)
NOTHING(cudaGetLastError)
NOTHING(cudaPeekAtLastError)
NOTHING(cudaFuncSetAttribute)
NOTHING(cudaMemsetAsync)
NOTHING(cudaStreamSynchronize)
NOTHING(cublasSetStream_v2)
NOTHING(cublasSetWorkspace_v2)
NOTHING(cublasSetMathMode)
NOTHING(cublasSgemm_v2)
NOTHING(cublasGemmEx)
NOTHING(cublasSgemmStridedBatched)
NOTHING(cublasGemmStridedBatchedEx)
NOTHING(cublasLtMatmul)

int cudaGetDevice(int* device) {
  *device = 0;
  return 0;
}

typedef struct {
  size_t sizes[3];
  int most_threads, registers, ptx_version, binary_version;
} FunctionAttributes;

int cudaFuncGetAttributes(FunctionAttributes* attributes) {
  *attributes = (FunctionAttributes){{0}, 1024, 32, 80, 80};
  return 0;
}

int cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks) {
  *blocks = 1;
  return 0;
}

int cublasGetStream_v2(void* handle, void** stream) {
  (void)handle;
  *stream = NULL;
  return 0;
}

int cudaMemcpyAsync(void* to, const void* from, size_t size, int kind) {
  enum { kToHost = 2 };
  (void)from;
  if (kind == kToHost) memset(to, 0, size);
  return 0;
}
