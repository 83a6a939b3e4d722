// Faults that a GPU lets pass, or reports in another kernel. The line to blame is marked with the case's
// name.
#include <cublas_v2.h>
#include <cuda.h>
#include <unistd.h>

#include <array>
#include <thread>

#include "../../cuda/programs/cases.h"

constexpr long kLarge = 1 << 19;

__global__ void store(int* data, long index) { data[index] = 7; }
__global__ void copy(int* to, long to_index, const int* from, long from_index) {
  to[to_index] = from[from_index];
}
__global__ void copy_bytes(char* to, const char* from) { to[threadIdx.x] = from[threadIdx.x]; }
__global__ void clamp(float* data) { data[threadIdx.x] = fminf(fmaxf(data[threadIdx.x], -1.F), 1.F); }
__global__ void add_little(float* data, long index) { data[index] += 1e-9F; }
__global__ void count(double* bins, long index) { atomicAdd(bins + index, 1.0); }
__global__ void store_through(int** table, long index) { table[0][index] = 7; }
__global__ void store_when(const volatile int* flag, int* data) {
  while (*flag == 0) {
  }
  *data = 7;
}
__global__ void ignore(int*, int* data) { *data = 1; }

cudaStream_t new_stream() {
  cudaStream_t stream = nullptr;
  OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return stream;
}

int* in_stream(size_t count, cudaStream_t stream) {
  int* data = nullptr;
  OK(cudaMallocAsync(&data, count * sizeof(int), stream));
  return data;
}

template <class Work>
cudaGraphExec_t captured(cudaStream_t stream, Work work) {
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t instance = nullptr;
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  work();
  OK(cudaStreamEndCapture(stream, &graph));
  OK(cudaGraphInstantiateWithFlags(&instance, graph, 0));
  return instance;
}

void finish() {
  store<<<1, 1>>>(zeros(1), 0);
  OK(cudaDeviceSynchronize());
}

CASE(one_past_the_end) {
  int* data = nullptr;
  OK(cudaMalloc(&data, 4096));  // first_allocation

  copy<<<1, 1>>>(data, fixed ? 1023 : 1024, zeros(4), 0);  // one_past_the_end
  finish();
}

CASE(zone_onto_zone) {
  copy<<<1, 1>>>(zeros(4), 4 - fixed, zeros(4), 4 - fixed);  // zone_onto_zone
  finish();
}

CASE(zone_onto_zone_before) {
  copy<<<1, 1>>>(zeros(4), fixed - 1, zeros(4), fixed - 1);  // zone_onto_zone_before
  finish();
}

CASE(zone_onto_itself) {
  int* data = zeros(4);
  copy<<<1, 1>>>(data, 4 - fixed, data, 5 - 3 * fixed);  // zone_onto_itself
  finish();
}

CASE(byte_onto_byte) {
  char* to = nullptr;
  char* from = nullptr;
  OK(cudaMalloc(&to, 7));
  OK(cudaMalloc(&from, 7));
  copy_bytes<<<1, 8 - fixed>>>(to, from);  // byte_onto_byte
  finish();
}

CASE(clamped) {
  clamp<<<1, fixed ? 4 : 32>>>(reinterpret_cast<float*>(zeros(4)));  // clamped
  finish();
}

CASE(barely_changed) {
  add_little<<<1, 1>>>(reinterpret_cast<float*>(zeros(4)), 4 - fixed);  // barely_changed
  finish();
}

CASE(counted_in_doubles) {
  count<<<1, 1>>>(reinterpret_cast<double*>(zeros(4)), fixed ? 1 : 3);  // counted_in_doubles
  finish();
}

// The twin leaves the freed one in its table too, and does not use it.
void free_in_a_table(bool fixed, bool is_in_stream) {
  std::array<int*, 2> both = {in_stream(4, nullptr), in_stream(4, nullptr)};
  int** table = reinterpret_cast<int**>(zeros(4));
  OK(cudaMemcpy(table, both.data(), sizeof both, cudaMemcpyHostToDevice));
  OK(is_in_stream ? cudaFreeAsync(both[0], nullptr) : cudaFree(both[0]));
  store_through<<<1, 1>>>(table + fixed, 0);  // freed_in_a_table freed_in_a_streams_table
  finish();
}

CASE(freed_in_a_table) { free_in_a_table(fixed, false); }
CASE(freed_in_a_streams_table) { free_in_a_table(fixed, true); }

CASE(among_harmless_calls) {
  int* data = zeros(1024);
  for (const long index : {0L, fixed ? 1023L : 1024L, 1L}) copy<<<1, 1>>>(data, index, zeros(4), 0);
  finish();
}

CASE(pitched) {
  int* data = nullptr;
  size_t pitch = 0;
  OK(cudaMallocPitch(&data, &pitch, 40, 2));
  store<<<1, 1>>>(data, 2 * pitch / sizeof(int) - fixed);  // pitched
  finish();
}

// Each fits alone, on a GPU of 1 GiB.
CASE(growing) {
  cudaStream_t stream = new_stream();
  for (size_t mebibytes = 300; mebibytes < 1000; mebibytes += 110)
    OK(cudaFreeAsync(in_stream(mebibytes << 18, stream), stream));
  finish();
}

CASE(one_before_the_start) {
  store<<<1, 1>>>(zeros(kLarge), fixed ? 0 : -1);  // one_before_the_start
  finish();
}

CASE(into_the_slack) {
  store<<<1, 1>>>(zeros(kLarge + 1), fixed ? kLarge : kLarge + 1);  // into_the_slack
  finish();
}

CASE(read_past_a_large_one) {
  copy<<<1, 1>>>(zeros(4), 0, zeros(kLarge), fixed ? kLarge - 1 : kLarge);  // read_past_a_large_one
  finish();
}

CASE(through_a_table) {
  store_through<<<1, 1>>>(upload<int*>({zeros(3)}), fixed ? 2 : 3);  // through_a_table
  finish();
}

CASE(by_a_library) {
  cublasHandle_t blas = nullptr;
  OK(cublasCreate(&blas));
  const float one = 1;
  const float* ones = upload(std::vector<float>(16, 1));
  float* out = zeros<float>(fixed ? 16 : 15);
  const cublasOperation_t as_is = CUBLAS_OP_N;
  cublasSgemm(blas, as_is, as_is, 4, 4, 4, &one, ones, 4, ones, 4, &one, out, 4);  // by_a_library
  finish();
}

CASE(by_a_copy) {
  int* data = zeros(4);
  OK(cudaMemset2D(data, 20, 0, fixed ? 16 : 20, 1));
  store<<<1, 1>>>(data, 0);  // after_the_copy
  finish();
}

CASE(unchecked_until_the_exit) { OK(cudaMemset2D(zeros(4), 20, 0, fixed ? 16 : 20, 1)); }

CASE(ends_without_handlers) {
  int* flag = nullptr;
  OK(cudaMallocHost(&flag, sizeof *flag));
  *flag = fixed ? 1 : 0;
  store_when<<<1, 1>>>(flag, zeros(4));
  if (fixed) finish();
  _exit(0);
}

CASE(unchecked_until_the_free) {
  int* data = zeros(4);
  OK(cudaMemset2D(data, 20, 0, fixed ? 16 : 20, 1));
  OK(cudaFree(data));
  finish();
}

CASE(unchecked_since_it_is_old) {
  int** table = upload<int*>({zeros(4)});
  for (int newer = 0; newer < 40; ++newer) zeros(4);
  store_through<<<1, 1>>>(table, fixed ? 3 : 4);
  finish();
}

CASE(filled_by_the_driver) {
  decltype(&cuMemsetD8) fill = nullptr;
  OK(cudaGetDriverEntryPointByVersion("cuMemsetD8", reinterpret_cast<void**>(&fill), 12000, 0));
  OK(fill(reinterpret_cast<CUdeviceptr>(zeros(4)), 0, fixed ? 16 : 20));  // filled_by_the_driver
  finish();
}

CASE(filled_with_words) {
  decltype(&cuMemsetD32) fill = nullptr;
  OK(cudaGetDriverEntryPointByVersion("cuMemsetD32", reinterpret_cast<void**>(&fill), 12000, 0));
  OK(fill(reinterpret_cast<CUdeviceptr>(zeros(4)), 0, fixed ? 4 : 5));  // filled_with_words
  finish();
}

CASE(only_copies) {
  decltype(&cuMemcpyDtoD) copy_on_gpu = nullptr;
  OK(cudaGetDriverEntryPointByVersion("cuMemcpyDtoD", reinterpret_cast<void**>(&copy_on_gpu), 12000, 0));
  char* data = nullptr;
  OK(cudaMalloc(&data, 8));
  OK(copy_on_gpu(reinterpret_cast<CUdeviceptr>(data), reinterpret_cast<CUdeviceptr>(data + 4), 4));
}

CASE(negative_size) {
  cudaMemset(zeros(4), 0, fixed ? 4 : -4);  // negative_size
  cudaGetLastError();
  finish();
}

CASE(graph_copies_what_is_freed) {
  cudaStream_t stream = new_stream();
  int *from = in_stream(4, stream), *to = zeros(4);
  cudaGraphExec_t graph = captured(stream, [&] {
    cudaMemcpyAsync(to, from, 16, cudaMemcpyDeviceToDevice, stream);  // graph_copies_what_is_freed
  });
  if (!fixed) OK(cudaFreeAsync(from, stream));
  OK(cudaGraphLaunch(graph, stream));
  finish();
}

CASE(filled_too_far) {
  OK(cudaMemset(zeros(4), 0, fixed ? 16 : 20));  // filled_too_far
  finish();
}

CASE(copied_too_far) {
  std::vector<int> room(8);
  const int* from = zeros(4) + 1;
  OK(cudaMemcpyAsync(room.data(), from, fixed ? 12 : 16, cudaMemcpyDeviceToHost));  // copied_too_far
  finish();
}

CASE(copied_after_free) {
  cudaStream_t stream = new_stream();
  int* from = in_stream(4, stream);
  if (!fixed) OK(cudaFreeAsync(from, stream));
  OK(cudaMemcpyAsync(zeros(4), from, 16, cudaMemcpyDeviceToDevice, stream));  // copied_after_free
  finish();
}

CASE(after_free) {
  int* data = zeros(4);
  if (!fixed) OK(cudaFree(data));  // the_free

  store<<<1, 1>>>(data, 0);  // after_free
  finish();
}

CASE(after_free_in_stream) {
  cudaStream_t stream = new_stream();
  int* data = in_stream(4, stream);
  store<<<1, 1, 0, stream>>>(data, 0);
  OK(cudaFreeAsync(data, stream));
  int* next = in_stream(4, stream);
  copy<<<1, 1, 0, stream>>>(next, 0, fixed ? next : data, 0);  // after_free_in_stream
  finish();
}

CASE(overrun_in_a_graph) {
  int* data = zeros(4);
  cudaStream_t stream = new_stream();
  cudaGraphExec_t graph = captured(stream, [&] {
    store<<<1, 1, 0, stream>>>(data, 0);
    store<<<1, 1, 0, stream>>>(data, fixed ? 3 : 4);  // overrun_in_a_graph
    store<<<1, 1, 0, stream>>>(data, 1);
  });
  OK(cudaGraphLaunch(graph, stream));
  finish();
}

CASE(graph_outlives_its_input) {
  cudaStream_t stream = new_stream();
  int* data = in_stream(4, stream);
  cudaGraphExec_t graph = captured(stream, [&] {
    store<<<1, 1, 0, stream>>>(data, 0);  // graph_outlives_its_input
  });
  OK(cudaGraphLaunch(graph, stream));
  if (!fixed) OK(cudaFreeAsync(data, stream));
  OK(cudaGraphLaunch(graph, stream));
  finish();
}

CASE(wild_in_a_graph) {
  int* data = zeros(4);
  cudaStream_t stream = new_stream();
  cudaGraphExec_t graph = captured(stream, [&] {
    store<<<1, 1, 0, stream>>>(data, 0);
    store<<<1, 1, 0, stream>>>(data, fixed ? 1 : 1L << 30);  // wild_in_a_graph
    store<<<1, 1, 0, stream>>>(data, 2);
  });
  OK(cudaGraphLaunch(graph, stream));  // the_replay
  finish();
}

CASE(unused_stale_pointer) {
  cudaStream_t stream = new_stream();
  int* stale = in_stream(4, stream);
  int* data = in_stream(4, stream);
  OK(cudaFreeAsync(stale, stream));
  ignore<<<1, 1, 0, stream>>>(stale, data);
  OK(cudaGraphLaunch(captured(stream, [&] { ignore<<<1, 1, 0, stream>>>(stale, data); }), stream));
  finish();
}

// Ever new sizes, from two threads. Prints how much of the GPU's memory was in use at most, in MiB.
CASE(churn) {
  size_t total = 0;
  size_t least_free = ~size_t{0};
  const auto work = [&](int seed, bool measures) {
    cudaStream_t stream = new_stream();
    for (int i = 0; i < 600; ++i) {
      const long count = 1 + (i * 7919L + seed) % kLarge;
      int* data = in_stream(count, stream);
      store<<<1, 1, 0, stream>>>(data, count - 1);
      int last = 0;
      OK(cudaMemcpyAsync(&last, data + count - 1, sizeof last, cudaMemcpyDeviceToHost, stream));
      OK(cudaFreeAsync(data, stream));
      OK(cudaStreamSynchronize(stream));
      REQUIRE(last == 7);
      size_t free = 0;
      if (measures && cudaMemGetInfo(&free, &total) == cudaSuccess && free < least_free) least_free = free;
    }
  };
  std::thread other(work, 1, false);
  work(2, true);
  other.join();
  std::printf("%zu\n", (total - least_free) >> 20);
}

CASE(after_a_reset) {
  finish();
  OK(cudaDeviceReset());
  store<<<1, 1>>>(zeros(4), fixed ? 3 : 4);  // after_a_reset
  finish();
}

CASE(from_the_default_pool) {
  cudaMemPool_t pool = nullptr;
  int* data = nullptr;
  OK(cudaDeviceGetDefaultMemPool(&pool, 0));
  OK(cudaMallocFromPoolAsync(&data, 16, pool, nullptr));
  store<<<1, 1>>>(data, fixed ? 3 : 4);  // from_the_default_pool
  finish();
}

CASE(other_kinds) {
  cudaMemPool_t pool = nullptr;
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location.type = cudaMemLocationTypeDevice;
  int* data = nullptr;
  cudaPitchedPtr volume{};
  OK(cudaMemPoolCreate(&pool, &properties));
  OK(cudaMallocFromPoolAsync(&data, 16, pool, nullptr));
  OK(cudaMallocManaged(&data, 16));
  OK(cudaMalloc3D(&volume, make_cudaExtent(8, 2, 3)));
  REQUIRE(volume.xsize == 8 && volume.ysize == 2);
  finish();
}

CASE(without_peer_access) {
  OK(cudaSetDevice(1));
  int* data = zeros(4);
  OK(cudaSetDevice(0));
  if (fixed) OK(cudaDeviceEnablePeerAccess(1, 0));
  store<<<1, 1>>>(data, 0);
  finish();
}

CASE(asks_for_its_range) {
  decltype(&cuMemGetAddressRange) range_of = nullptr;
  OK(cudaGetDriverEntryPointByVersion("cuMemGetAddressRange", reinterpret_cast<void**>(&range_of), 12000, 0));
  const auto data = reinterpret_cast<CUdeviceptr>(zeros(10));
  CUdeviceptr start = 0;
  size_t size = 0;
  OK(range_of(&start, &size, data + 8));
  REQUIRE(start == data && size == 40);
  finish();
}

CASE(into_a_peer) {
  OK(cudaSetDevice(1));
  int* data = zeros(4);
  OK(cudaSetDevice(0));
  OK(cudaDeviceEnablePeerAccess(1, 0));
  store<<<1, 1>>>(data, fixed ? 3 : 4);  // into_a_peer
  finish();
}

// Memory of GPU 1, which GPU 0 may use and which `give_up` has had.
template <class GiveUp>
int* of_a_peer(GiveUp give_up) {
  cudaMemPool_t pool = nullptr;
  const cudaMemAccessDesc user{{cudaMemLocationTypeDevice, {0}}, cudaMemAccessFlagsProtReadWrite};
  OK(cudaDeviceGetDefaultMemPool(&pool, 1));
  OK(cudaMemPoolSetAccess(pool, &user, 1));
  OK(cudaSetDevice(1));
  int* data = in_stream(4, nullptr);
  OK(cudaDeviceSynchronize());
  give_up(data);
  OK(cudaSetDevice(0));
  return data;
}

CASE(freed_by_a_peer) {
  const int* from = of_a_peer([=](int* data) { OK(fixed ? cudaSuccess : cudaFree(data)); });
  copy<<<1, 1>>>(zeros(4), 0, from, 0);  // freed_by_a_peer
  finish();
}

CASE(freed_in_a_peers_stream) {
  int* to = of_a_peer([=](int* data) { OK(fixed ? cudaSuccess : cudaFreeAsync(data, nullptr)); });
  store<<<1, 1>>>(to, 0);  // freed_in_a_peers_stream
  finish();
}

CASE(lost_in_a_peers_reset) {
  int* to = of_a_peer([=](int*) { OK(fixed ? cudaSuccess : cudaDeviceReset()); });
  store<<<1, 1>>>(to, 0);  // lost_in_a_peers_reset
  finish();
}

CASE(graph_outlives_a_peers_memory) {
  int* data = of_a_peer([](int*) {});
  cudaStream_t stream = new_stream();
  const auto work = [&] {
    store<<<1, 1, 0, stream>>>(data, 0);  // graph_outlives_a_peers_memory
  };
  cudaGraphExec_t graph = captured(stream, work);
  if (!fixed) OK(cudaFreeAsync(data, stream));
  OK(cudaGraphLaunch(graph, stream));
  finish();
}

CASE(copied_past_a_peers_end) {
  int* to = of_a_peer([](int*) {});
  OK(cudaMemcpyPeer(to, 1, zeros(8), 0, fixed ? 16 : 20));  // copied_past_a_peers_end
  finish();
}

CASE(last_on_another_gpu) {
  OK(cudaSetDevice(1));
  store<<<1, 1>>>(zeros(4), fixed ? 3 : 4);  // last_on_another_gpu
  OK(cudaSetDevice(0));
  finish();
}
