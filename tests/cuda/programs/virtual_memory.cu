#include <cublas_v2.h>
#include <cuda.h>
#include <sys/resource.h>

#include <cassert>

#include "cases.h"

namespace {

constexpr size_t kGranule = 2 << 20;
constexpr int kInts = kGranule / sizeof(int);
constexpr auto kReadWrite = CU_MEM_ACCESS_FLAGS_PROT_READWRITE;

using Handle = CUmemGenericAllocationHandle;

__global__ void fill(int* values, int value) { values[threadIdx.x] = value; }
__global__ void add_one(int* to, const int* from) { to[threadIdx.x] = from[threadIdx.x] + 1; }
__global__ void peek(const volatile int* values) { values[threadIdx.x]; }
__global__ void insist(bool holds) { assert(holds); }

template <class T = int>
T* at(CUdeviceptr address) {
  return reinterpret_cast<T*>(address);
}

CUmemAllocationProp on_gpu(int device) {
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, device};
  return properties;
}

CUdeviceptr reserve(size_t granules) {
  OK(cudaFree(nullptr));
  CUdeviceptr address = 0;
  OK(cuMemAddressReserve(&address, granules * kGranule, 0, 0, 0));
  return address;
}

Handle create(size_t granules = 1, int device = 0) {
  const CUmemAllocationProp properties = on_gpu(device);
  Handle handle = 0;
  OK(cuMemCreate(&handle, granules * kGranule, &properties, 0));
  return handle;
}

CUresult grant(CUdeviceptr address, CUmemAccess_flags flags = kReadWrite, int device = 0,
               size_t granules = 1) {
  const CUmemAccessDesc access{{CU_MEM_LOCATION_TYPE_DEVICE, device}, flags};
  return cuMemSetAccess(address, granules * kGranule, &access, 1);
}

void map(CUdeviceptr address, Handle handle) {
  OK(cuMemMap(address, kGranule, 0, handle, 0));
  OK(grant(address));
}

// One granule between two that are not mapped, unless `widely` is set.
CUdeviceptr guarded(bool widely = false) {
  const CUdeviceptr start = reserve(3);
  for (int granule = 0; granule < 3; ++granule) {
    if (granule == 1 || widely) map(start + granule * kGranule, create());
  }
  return start + kGranule;
}

size_t free_memory() {
  size_t free = 0;
  size_t total = 0;
  OK(cudaMemGetInfo(&free, &total));
  return free;
}

template <class T>
T attribute_of(CUdeviceptr address, CUpointer_attribute attribute) {
  T value{};
  OK(cuPointerGetAttribute(&value, attribute, address));
  return value;
}

}  // namespace

CASE(adjacent_mappings) {
  const CUdeviceptr start = reserve(2);
  map(start, create());
  map(start + kGranule, create(1, 1));
  OK(grant(start + kGranule, kReadWrite, 1));
  int* seam = at(start + kGranule) - 16;
  OK(cudaMemset(at(start), 0, 2 * kGranule));
  OK(cudaMemcpy(seam, counting(32).data(), 32 * sizeof(int), cudaMemcpyHostToDevice));
  add_one<<<1, 32>>>(seam, seam);
  const std::vector<int> values = download(seam - 1, 33);
  REQUIRE(values == counting(33));
}

CASE(contents_belong_to_the_handle) {
  const size_t before = free_memory();
  const CUdeviceptr start = reserve(3);
  const CUdeviceptr other = reserve(1);
  const Handle handle = create();
  map(start, handle);
  fill<<<1, 1>>>(at(start), 7);
  OK(cuMemUnmap(start, kGranule));
  map(start + 2 * kGranule, handle);
  map(other, handle);
  OK(cuMemRelease(handle));
  add_one<<<1, 1>>>(at(other), at(other));
  REQUIRE(download(at(start + 2 * kGranule), 1)[0] == 8);

  Handle again = 0;
  OK(cuMemRetainAllocationHandle(&again, at(other + 40)));
  REQUIRE(again == handle);
  OK(cuMemUnmap(other, kGranule));
  OK(cuMemRelease(again));
  REQUIRE(free_memory() == before - kGranule);
  OK(cuMemUnmap(start + 2 * kGranule, kGranule));
  REQUIRE(free_memory() == before);
  OK(cuMemAddressFree(start, 3 * kGranule));
  OK(cuMemAddressFree(other, kGranule));
}

CASE(questions) {
  const CUdeviceptr start = reserve(3);
  int supported = 0;
  OK(cuDeviceGetAttribute(&supported, CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, 0));
  void* function = nullptr;
  OK(cuGetProcAddress("cuMemGetAllocationGranularity", &function, CUDA_VERSION, 0, nullptr));
  CUmemAllocationProp properties = on_gpu(0);
  size_t size = 0;
  OK(reinterpret_cast<decltype(&cuMemGetAllocationGranularity)>(function)(&size, &properties,
                                                                          CU_MEM_ALLOC_GRANULARITY_MINIMUM));
  REQUIRE(supported == 1 && size == kGranule);

  const CUdeviceptr second = start + kGranule;
  const Handle handle = create(1, 1);
  map(start, create());
  map(second, handle);
  OK(cuMemGetAllocationPropertiesFromHandle(&properties, handle));
  unsigned long long flags = 9;
  OK(cuMemGetAccess(&flags, &properties.location, second));
  REQUIRE(properties.location.id == 1 && flags == CU_MEM_ACCESS_FLAGS_PROT_NONE);
  OK(grant(second, CU_MEM_ACCESS_FLAGS_PROT_READ, 1));
  OK(cuMemGetAccess(&flags, &properties.location, second));
  REQUIRE(flags == CU_MEM_ACCESS_FLAGS_PROT_READ);

  CUdeviceptr base = 0;
  OK(cuMemGetAddressRange(&base, &size, second + 8));
  REQUIRE(base == second && size == kGranule);
  cudaPointerAttributes attributes{};
  OK(cudaPointerGetAttributes(&attributes, at(second + 8)));
  REQUIRE(attributes.type == cudaMemoryTypeDevice && attributes.device == 1);
  REQUIRE(attribute_of<int>(second, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL) == 1);
  REQUIRE(attribute_of<CUdeviceptr>(second, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR) == start);
  REQUIRE(attribute_of<CUdeviceptr>(second + 8, CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR) == second);
  const CUdeviceptr bare = second + kGranule;
  REQUIRE(attribute_of<CUdeviceptr>(bare, CU_POINTER_ATTRIBUTE_DEVICE_POINTER) == bare);
  REQUIRE(attribute_of<int>(bare, CU_POINTER_ATTRIBUTE_MAPPED) == 0);

  OK(cuMemAddressReserve(&base, kGranule, size_t{1} << 32, 0, 0));
  REQUIRE(base % (size_t{1} << 32) == 0);
}

CASE(thousands_of_reservations) {
  const rlimit few{256, 256};
  OK(setrlimit(RLIMIT_NOFILE, &few));
  for (int i = 0; i < 5000; ++i) fill<<<1, 1>>>(at(guarded()), i);
  OK(cudaDeviceSynchronize());
  rusage usage{};
  OK(getrusage(RUSAGE_SELF, &usage));
  REQUIRE(usage.ru_maxrss < 1 << 20);  // KiB, for 10 GiB of device memory.
}

#define REFUSED(...) REQUIRE((__VA_ARGS__) == CUDA_ERROR_INVALID_VALUE)

CASE(refusals) {
  const CUdeviceptr start = reserve(4);
  const CUmemAllocationProp properties = on_gpu(0);
  CUdeviceptr address = 0;
  Handle handle = 0;
  REFUSED(cuMemAddressReserve(&address, 100, 0, 0, 0));
  REFUSED(cuMemAddressReserve(&address, kGranule, 3, 0, 0));
  REFUSED(cuMemCreate(&handle, kGranule / 2, &properties, 0));
  REQUIRE(cuMemCreate(&handle, free_memory() + kGranule, &properties, 0) == CUDA_ERROR_OUT_OF_MEMORY);
  handle = create(2);
  REFUSED(cuMemMap(start + 4096, kGranule, 0, handle, 0));
  REFUSED(cuMemMap(start, kGranule, kGranule, handle, 0));
  REFUSED(cuMemMap(start, 3 * kGranule, 0, handle, 0));
  REFUSED(cuMemMap(start + 3 * kGranule, 2 * kGranule, 0, handle, 0));
  OK(cuMemMap(start, 2 * kGranule, 0, handle, 0));
  REFUSED(cuMemMap(start + kGranule, 2 * kGranule, 0, handle, 0));
  REFUSED(grant(start, kReadWrite, 0, 3));
  REQUIRE(grant(start, kReadWrite, 5, 2) == CUDA_ERROR_INVALID_DEVICE);
  REFUSED(cuMemUnmap(start, kGranule));
  REFUSED(cuMemAddressFree(start, 4 * kGranule));
  OK(cuMemRelease(handle));
  REFUSED(cuMemRelease(handle));
  OK(cuMemUnmap(start, 2 * kGranule));
  REFUSED(cuMemUnmap(start, 2 * kGranule));
  REFUSED(cuMemRetainAllocationHandle(&handle, at(start)));
  REFUSED(cuMemAddressFree(start, kGranule));
  OK(cuMemAddressFree(start, 4 * kGranule));
  REFUSED(cuMemAddressFree(start, 4 * kGranule));
}

CASE(exported) {
  int descriptor = 0;
  REQUIRE(cuMemExportToShareableHandle(&descriptor, create(), CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0) ==
          CUDA_ERROR_NOT_SUPPORTED);
}

CASE(past_the_mapping) {
  int* values = at(guarded(fixed));
  fill<<<1, 32>>>(values + kInts - 31, 1);  // past_the_mapping
  OK(cudaDeviceSynchronize());
}

CASE(before_the_mapping) {
  int* values = at(guarded(fixed));
  fill<<<1, 32>>>(values - 1, 1);  // before_the_mapping
  OK(cudaDeviceSynchronize());
}

// Past an ordinary allocation, this would be a dead read.
CASE(unused_read) {
  int* values = at(guarded(fixed));
  peek<<<1, 2>>>(values + kInts - 1);  // unused_read
  OK(cudaDeviceSynchronize());
}

CASE(nothing_mapped) {
  const CUdeviceptr start = fixed ? guarded() : reserve(1);
  fill<<<1, 1>>>(at(start), 1);  // nothing_mapped
  OK(cudaDeviceSynchronize());
}

CASE(no_access) {
  const CUdeviceptr start = reserve(1);
  OK(cuMemMap(start, kGranule, 0, create(), 0));
  if (fixed) OK(grant(start));
  fill<<<1, 1>>>(at(start), 1);  // no_access
  OK(cudaDeviceSynchronize());
}

CASE(read_only) {
  const CUdeviceptr start = guarded();
  if (!fixed) OK(grant(start, CU_MEM_ACCESS_FLAGS_PROT_READ));
  add_one<<<1, 1>>>(at(start), at(start));  // read_only
  OK(cudaDeviceSynchronize());
}

CASE(only_peer_access) {
  const CUdeviceptr start = guarded();
  if (fixed) OK(grant(start, kReadWrite, 1));
  OK(cudaSetDevice(1));
  OK(cudaDeviceEnablePeerAccess(0, 0));
  fill<<<1, 1>>>(at(start), 1);  // only_peer_access
  OK(cudaDeviceSynchronize());
}

CASE(after_unmapping) {
  const CUdeviceptr start = guarded();
  fill<<<1, 1>>>(at(start), 1);
  OK(cuMemUnmap(start, kGranule));
  if (fixed) map(start, create());
  fill<<<1, 1>>>(at(start), 2);  // after_unmapping
  OK(cudaDeviceSynchronize());
}

CASE(copy_past_the_mapping) {
  int* values = at(guarded(fixed));
  int pair[2] = {};
  OK(cudaMemcpy(pair, values + kInts - 1, sizeof pair, cudaMemcpyDeviceToHost));  // copy_past_the_mapping
}

CASE(fill_over_a_hole) {
  const CUdeviceptr middle = guarded(true);
  if (!fixed) OK(cuMemUnmap(middle, kGranule));
  OK(cudaMemset(at(middle - kGranule), 0, 3 * kGranule));  // fill_over_a_hole
  OK(cudaDeviceSynchronize());
}

CASE(product_past_the_mapping) {
  float* values = at<float>(guarded(fixed)) + kInts - 4;
  cublasHandle_t blas = nullptr;
  OK(cublasCreate(&blas));
  const float two = 2;
  if (cublasSscal(blas, 8, &two, values, 1) != 0) return;  // product_past_the_mapping
  OK(cudaDeviceSynchronize());
}

CASE(freed_as_an_allocation) {
  const CUdeviceptr start = guarded();
  if (!fixed) OK(cudaFree(at(start)));  // freed_as_an_allocation
}

CASE(misaligned) {
  fill<<<1, 1>>>(at(guarded() + (fixed ? 4 : 2)), 1);  // misaligned
  OK(cudaDeviceSynchronize());
}

CASE(assertion) {
  insist<<<1, 1>>>(fixed);
  OK(cudaDeviceSynchronize());
}
