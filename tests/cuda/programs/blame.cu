// Faults in which a loaded value reaches the address. In some it is valid, and the kernel or the buffer is
// not.
#include <cassert>

#include "cases.h"

constexpr int kRows = 30;
constexpr int kColumns = 6;

__global__ void copy_row(const float* table, const int* ids, float* out, int stride, int columns) {
  if (threadIdx.x < columns) out[threadIdx.x] = table[ids[blockIdx.x] * stride + threadIdx.x];
}

void copy_rows(float* table, int id, int stride, int columns) {
  copy_row<<<2, 32>>>(table, upload<int>({0, id}), zeros<float>(32), stride, columns);
}

CASE(bad_id) { copy_rows(zeros<float>(kRows * kColumns), fixed ? kRows - 1 : kRows, kColumns, kColumns); }

CASE(negative_id) { copy_rows(zeros<float>(kRows * kColumns), fixed ? 1 : -1, kColumns, kColumns); }

CASE(swapped_stride) { copy_rows(zeros<float>(kRows * kColumns), 20, fixed ? kColumns : kRows, kColumns); }

CASE(too_many_threads) {
  copy_rows(zeros<float>(kRows * kColumns), kRows - 1, kColumns, fixed ? kColumns : 32);
}

__global__ void sum_segments(const float* values, const int* starts, float* out, int extra) {
  float sum = 0;
  for (int i = starts[threadIdx.x]; i < starts[threadIdx.x + 1] + extra; ++i) sum += values[i];
  out[threadIdx.x] = sum;
}

CASE(inclusive_loop) {
  sum_segments<<<1, 2>>>(zeros<float>(23), upload<int>({0, 9, 23}), zeros<float>(2), fixed ? 0 : 1);
}

CASE(bad_segment_end) {
  sum_segments<<<1, 2>>>(zeros<float>(23), upload<int>({0, 9, fixed ? 23 : 24}), zeros<float>(2), 0);
}

__global__ void mark(int* flags, const int* ids, int count) {
  if (threadIdx.x < count) flags[ids[threadIdx.x]] = 1;
}

int* allocated(size_t count, bool with_sizeof) {
  return reinterpret_cast<int*>(zeros<char>(with_sizeof ? count * sizeof(int) : count));
}

CASE(no_sizeof_odd) { mark<<<1, 1>>>(allocated(50, fixed), upload<int>({30}), 1); }

CASE(no_sizeof_counted) { mark<<<1, 64>>>(allocated(40, fixed), upload(counting(40)), 40); }

CASE(no_sizeof_no_sign) { mark<<<1, 1>>>(allocated(40, fixed), upload<int>({30}), 1); }

__global__ void mark_known(int* flags, const int* ids, int limit) {
  const int id = ids[threadIdx.x];
  if (id < limit) flags[id] = 1;
}

CASE(short_buffer) { mark_known<<<1, 1>>>(zeros(fixed ? 90 : 70), upload<int>({80}), 90); }

// The label is not the outermost index, so a later sample is far past one row of it.
__global__ void pick_class(const float* scores, const int* labels, float* out, int classes, int pixels) {
  out[threadIdx.x] = scores[(blockIdx.x * classes + labels[blockIdx.x]) * pixels + threadIdx.x];
}

CASE(bad_inner_index) {
  pick_class<<<2, 4>>>(zeros<float>(2 * 3 * 4), upload<int>({0, fixed ? 2 : 3}), zeros<float>(4), 3, 4);
}

__global__ void check_id(const int* ids, int rows) {
  assert(ids[threadIdx.x] >= 0 && ids[threadIdx.x] < rows);
}

CASE(asserted_id) { check_id<<<1, 2>>>(upload<int>({1, fixed ? 2 : 44}), kRows); }

__global__ void check_offset(const int* ids, int stride, int size) {
  assert(ids[threadIdx.x] * stride < size);
}

CASE(asserted_offset) {
  check_offset<<<1, 2>>>(upload<int>({1, 20}), fixed ? kColumns : kRows, kRows * kColumns);
}

__global__ void take_ticket(volatile int* next, int limit) {
  const int ticket = *next;
  *next = ticket + 1;
  assert(ticket < limit);
}

CASE(asserted_after_a_store) { take_ticket<<<1, 1>>>(upload<int>({fixed ? 4 : 5}), 5); }

__global__ void append(const int* sizes, int* out) {
  __shared__ int used;
  used = sizes[0];
  __syncthreads();
  out[atomicAdd(&used, 1)] = 1;
}

CASE(index_from_an_atomic) { append<<<1, 1>>>(upload<int>({fixed ? 3 : 9}), zeros(4)); }

__global__ void fill(int* out, int count, int slack) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count + slack) out[i] = i;
}

CASE(no_loaded_value) { fill<<<2, 32>>>(zeros(50), 50, fixed ? 0 : 1); }

// Nothing touches the pages of these large buffers but the one access.
constexpr size_t kPastInt = (size_t{1} << 31) + 64;

template <class Position>
__global__ void mark_positions(char* marks, const long long* positions) {
  marks[static_cast<Position>(positions[threadIdx.x])] = 1;
}

CASE(position_cut_by_a_cast) {
  char* marks = nullptr;
  cudaMalloc(&marks, kPastInt);
  (fixed ? mark_positions<long long> : mark_positions<int>)<<<1, 2>>>(marks,
                                                                      upload<long long>({1, kPastInt - 1}));
}

template <class Mask>
__global__ void clear_aligned(char* bytes) {
  *reinterpret_cast<int*>(reinterpret_cast<size_t>(bytes + 20) & ~Mask{15}) = 0;
}

CASE(pointer_cut_by_a_mask) {
  (fixed ? clear_aligned<size_t> : clear_aligned<unsigned>)<<<1, 1>>>(zeros<char>(64));
}

template <class Address>
__global__ void clear_at(Address address) {
  reinterpret_cast<int*>(static_cast<size_t>(address))[threadIdx.x] = 0;
}

CASE(pointer_cut_by_its_caller) {
  const auto address = reinterpret_cast<size_t>(zeros(4));
  fixed ? clear_at<<<1, 4>>>(address) : clear_at<<<1, 4>>>(static_cast<unsigned>(address));
}

template <class Count>
__global__ void sum_windows(const float* values, float* out, Count count, Count width) {
  float sum = 0;
  for (Count i = threadIdx.x; i < count - width; i += blockDim.x) sum += values[i];
  out[threadIdx.x] = sum;
}

CASE(bound_below_zero) {
  float* values = zeros<float>(3);
  fixed ? sum_windows<<<1, 2>>>(values, zeros<float>(2), 3, 5)
        : sum_windows<<<1, 2>>>(values, zeros<float>(2), 3U, 5U);
}

template <class Count>
__global__ void clear_rows(float* values, Count rows, Count width, Count size) {
  for (Count i = threadIdx.x; i < 64 && rows * width + i < size; i += blockDim.x) values[i] = 0;
}

CASE(bound_past_the_largest_int) {
  float* values = zeros<float>(8);
  fixed ? clear_rows<long><<<1, 32>>>(values, 50000, 50000, 8)
        : clear_rows<int><<<1, 32>>>(values, 50000, 50000, 8);
}
