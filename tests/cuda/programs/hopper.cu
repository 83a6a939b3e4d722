// Clusters, bulk copies, tensor maps and `wgmma`. Built for sm_90a.
#include <cooperative_groups.h>
#include <cuda.h>
#include <cuda_fp16.h>

#include "cases.h"

__global__ void __cluster_dims__(2, 2) pass_around(int* out, int step, bool stays) {
  __shared__ int inbox[2];
  auto cluster = cooperative_groups::this_cluster();
  const int rank = cluster.block_rank(), own = blockIdx.y * gridDim.x + blockIdx.x;
  cluster.sync();
  cluster.map_shared_rank(inbox, (rank + 1) % 4)[step] = own;  // remote_overrun
  cluster.sync();
  out[own] = *cluster.map_shared_rank(inbox + 1, (rank + 2) % 4);  // block_has_exited
  if (stays) cluster.sync();
}

CASE(remote_overrun) {
  int* out = zeros(8);
  pass_around<<<dim3(4, 2), 1>>>(out, fixed ? 1 : 2, true);
  REQUIRE(download(out, 8) == std::vector{1, 4, 3, 6, 5, 0, 7, 2});
}

CASE(block_has_exited) { pass_around<<<dim3(2, 2), 1>>>(zeros(4), 1, fixed); }

CASE(partial_cluster) {
  pass_around<<<dim3(fixed ? 2 : 3, 2), 1>>>(zeros(6), 1, true);  // partial_cluster
}

__device__ unsigned shared(const void* pointer) { return __cvta_generic_to_shared(pointer); }

__device__ void expect(unsigned long long* barrier, int bytes) {
  asm volatile("mbarrier.init.shared.b64 [%0], 1; mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(
                   shared(barrier)),
               "r"(bytes)
               : "memory");
}

__device__ void wait_at(unsigned long long* barrier) {
  asm volatile(
      "{ .reg .pred done; AGAIN: mbarrier.try_wait.parity.shared.b64 done, [%0], 0; @!done bra AGAIN; }" ::
          "r"(shared(barrier))
      : "memory");
}

__global__ void relay(const int* in, int* out, int bytes, bool awaits_load, bool awaits_store) {
  __shared__ alignas(16) int tile[16];
  __shared__ unsigned long long barrier;
  expect(&barrier, bytes);
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(
          shared(tile)),
      "l"(in), "r"(bytes), "r"(shared(&barrier))
      : "memory");
  if (awaits_load) wait_at(&barrier);
  out[8] = tile[1];  // bulk_load_without_wait
  wait_at(&barrier);
  asm volatile(
      "cp.reduce.async.bulk.global.shared::cta.bulk_group.add.s32 [%0], [%1], 32; "
      "cp.async.bulk.commit_group;" ::"l"(out),
      "r"(shared(tile))
      : "memory");
  if (awaits_store) asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
  static_cast<volatile int*>(tile)[0] = 0;  // bulk_store_without_wait
  asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
}

void run_relay(int bytes, bool awaits_load, bool awaits_store) {
  int* out = upload(std::vector(9, 10));
  relay<<<1, 1>>>(upload(counting(8)), out, bytes, awaits_load, awaits_store);
  REQUIRE(download(out, 9) == std::vector{10, 11, 12, 13, 14, 15, 16, 17, 1});
}

CASE(bulk_overrun) { run_relay(fixed ? 32 : 48, true, true); }
CASE(bulk_load_without_wait) { run_relay(32, fixed, true); }
CASE(bulk_store_without_wait) { run_relay(32, true, fixed); }

// A is 64 by 16, and comes through a tensor map with a swizzle of 32 bytes. B is the first 8 rows of A,
// transposed.
__global__ void gram(const __grid_constant__ CUtensorMap map, float* out, bool awaits) {
  __shared__ alignas(1024) half tile[64 * 16];
  __shared__ unsigned long long barrier;
  if (threadIdx.x == 0) {
    expect(&barrier, sizeof tile);
    asm volatile(
        "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {0, 0}], "
        "[%2];" ::"r"(shared(tile)),
        "l"(&map), "r"(shared(&barrier))
        : "memory");
  }
  __syncthreads();
  wait_at(&barrier);
  const unsigned long long matrix = 3ull << 62 | 16ull << 32 | (shared(tile) & 0x3FFFF) >> 4;
  float d[4];
  asm volatile(
      "wgmma.fence.sync.aligned; wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, %4, %4, "
      "0, 1, 1, 0, 0; wgmma.commit_group.sync.aligned;"
      : "=f"(d[0]), "=f"(d[1]), "=f"(d[2]), "=f"(d[3])
      : "l"(matrix)
      : "memory");
  if (awaits) asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
  __syncthreads();
  reinterpret_cast<volatile short*>(tile)[threadIdx.x] = 0;  // product_without_wait
  const int lane = threadIdx.x % 32, row = threadIdx.x / 32 * 16 + lane / 4;
  for (int i = 0; i < 4; ++i) out[(row + i / 2 * 8) * 8 + lane % 4 * 2 + i % 2] = d[i];
}

void run_gram(cuuint64_t rows, bool awaits) {
  constexpr int kRows = 60;
  std::vector<half> a(kRows * 16);
  for (size_t i = 0; i < a.size(); ++i) a[i] = static_cast<float>(i * i % 13);
  decltype(&cuTensorMapEncodeTiled) encode;
  OK(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", reinterpret_cast<void**>(&encode), 12000, 0));
  const cuuint64_t sizes[] = {16, rows}, stride = 32;
  const cuuint32_t box[] = {16, 64}, steps[] = {1, 1};
  CUtensorMap map;
  OK(encode(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT16, 2, upload(a), sizes, &stride, box, steps, {},
            CU_TENSOR_MAP_SWIZZLE_32B, {}, {}));
  float* out = zeros<float>(64 * 8);
  gram<<<1, 128>>>(map, out, awaits);
  std::vector<float> expected(64 * 8);
  for (int i = 0; i < kRows * 8 * 16; ++i)
    expected[i / 16] += float(a[i / 128 * 16 + i % 16]) * float(a[i % 128]);
  REQUIRE(download(out, expected.size()) == expected);
}

CASE(map_past_its_tensor) { run_gram(fixed ? 60 : 61, true); }
CASE(product_without_wait) { run_gram(60, fixed); }

__global__ void send(int* out, bool fences, bool awaits) {
  __shared__ alignas(16) int tile[32];
  tile[threadIdx.x] = threadIdx.x;
  if (fences) asm volatile("fence.proxy.async;" ::: "memory");
  __syncthreads();
  if (threadIdx.x != 0) return;
  const unsigned from = shared(tile);
  asm("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 128;" ::"l"(out),
      "r"(from));  // no_proxy_fence
  asm volatile("cp.async.bulk.commit_group;" ::: "memory");
  if (awaits) asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
}

CASE(no_proxy_fence) { send<<<1, 32>>>(zeros(32), fixed, true); }
CASE(exit_before_bulk_store) { send<<<1, 32>>>(zeros(32), true, fixed); }

__global__ void produce(int* data) {
  cudaTriggerProgrammaticLaunchCompletion();
  data[threadIdx.x] = 1;
}

__global__ void consume(const int* weights, const int* data, int* out, bool awaits) {
  const int weight = weights[threadIdx.x];
  if (awaits) cudaGridDependencySynchronize();
  out[threadIdx.x] = weight * data[threadIdx.x];
}

__global__ void consume_in_two_warps(const int* weights, const int* data, int* out, bool meets) {
  if (threadIdx.x == 0) cudaGridDependencySynchronize();
  if (meets) __syncthreads();
  if (threadIdx.x >= 32) out[threadIdx.x - 32] = weights[0] * data[threadIdx.x - 32];
}

enum Between { kNothing, kKernel, kEvent, kEarlierEvent, kGraph };

void run_dependent(bool awaits, Between between, unsigned warps = 1) {
  int *weights = zeros(64), *data = zeros(32), *out = zeros(32);
  cudaLaunchAttribute overlap{cudaLaunchAttributeProgrammaticStreamSerialization};
  overlap.val.programmaticStreamSerializationAllowed = 1;
  cudaStream_t stream;
  cudaEvent_t event;
  OK(cudaStreamCreate(&stream));
  OK(cudaEventCreate(&event));
  const cudaLaunchConfig_t config{1, 32 * warps, 0, stream, &overlap, 1};
  produce<<<1, 32, 0, stream>>>(weights);
  OK(cudaEventRecord(event, stream));
  produce<<<1, 32, 0, stream>>>(data);
  if (between != kEarlierEvent) OK(cudaEventRecord(event, stream));
  if (between == kKernel) produce<<<1, 32, 0, stream>>>(weights + 32);
  if (between == kEvent || between == kEarlierEvent) OK(cudaStreamWaitEvent(stream, event));
  if (between == kGraph) OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  OK(cudaLaunchKernelEx(&config, warps == 1 ? consume : consume_in_two_warps, weights, data, out, awaits));
  if (between != kGraph) return;
  cudaGraph_t graph;
  cudaGraphExec_t instance;
  OK(cudaStreamEndCapture(stream, &graph));
  OK(cudaGraphInstantiate(&instance, graph));
  OK(cudaGraphLaunch(instance, stream));
}

CASE(dependent_launch) { run_dependent(fixed, kNothing); }
CASE(dependent_warp_without_wait) { run_dependent(fixed, kNothing, 2); }
CASE(dependent_after_earlier_event) { run_dependent(false, fixed ? kEvent : kEarlierEvent); }
CASE(dependent_on_another) {
  for (const Between between : {kKernel, kEvent, kGraph}) run_dependent(false, between);
}

__global__ void packed(unsigned* out, unsigned a, unsigned b) {
  out[0] = __vadd2(a, b), out[1] = __vminu2(a, b), out[2] = __vimin_s16x2_relu(a, b);
}

CASE(pairs_of_integers) {
  unsigned* out = zeros<unsigned>(3);
  packed<<<1, 1>>>(out, 0x0005ffff, 0x00030002);
  REQUIRE(download(out, 3) == std::vector<unsigned>{0x00080001, 0x00030002, 0x00030000});
}
