// Each of wmma's types and shapes against a product on the host.
#include <cuda_bf16.h>
#include <mma.h>

#include "cases.h"

using namespace nvcuda::wmma;

constexpr int kPitch = 48;
constexpr int kTile = 32 * kPitch;
constexpr int kWarps = 3;

template <class Element, class Stored, class Sum, int M, int N, int K, class LayoutOfA, class LayoutOfB>
__global__ void multiply(const Stored* a, const Stored* b, Sum* c, layout_t layout) {
  const int start = threadIdx.x / 32 * kTile;
  fragment<matrix_a, M, N, K, Element, LayoutOfA> left;
  fragment<matrix_b, M, N, K, Element, LayoutOfB> right;
  fragment<accumulator, M, N, K, Sum> sum;
  load_matrix_sync(left, a + start, kPitch);
  load_matrix_sync(right, b + start, kPitch);
  load_matrix_sync(sum, c + start, kPitch, layout);
  mma_sync(sum, left, right, sum);
  store_matrix_sync(c + start, sum, kPitch, layout);
}

template <class T>
std::vector<T> pattern(int period, int lowest) {
  std::vector<T> values;
  for (int i = 0; i < kWarps * kTile; ++i)
    values.push_back(static_cast<T>(static_cast<float>(i % period + lowest)));
  return values;
}

template <class Element, class Stored, class Sum, int M, int N, int K, bool ByRow>
void check_layout(int lowest) {
  const auto a = pattern<Stored>(7, lowest), b = pattern<Stored>(5, lowest);
  const auto c = pattern<Sum>(11, -4);
  Sum* on_device = upload(c);
  using One = std::conditional_t<ByRow, row_major, col_major>;
  using Other = std::conditional_t<ByRow, col_major, row_major>;
  multiply<Element, Stored, Sum, M, N, K, One, Other>
      <<<1, 32 * kWarps>>>(upload(a), upload(b), on_device, ByRow ? mem_row_major : mem_col_major);
  const auto at = [](int row, int column) { return ByRow ? row * kPitch + column : column * kPitch + row; };
  std::vector<float> expected(c.begin(), c.end());
  for (int start = 0; start < kWarps * kTile; start += kTile) {
    for (int i = 0; i < M * N * K; ++i) {
      const int row = i / (N * K), column = i / K % N, inner = i % K;
      expected[start + at(row, column)] +=
          float(a[start + at(row, inner)]) * float(b[start + at(column, inner)]);
    }
  }
  const auto result = download(on_device, c.size());
  REQUIRE(std::vector<float>(result.begin(), result.end()) == expected);
}

template <class Element, class Sum, int M, int N, int K, class Stored = Element>
void check(int lowest = -2) {
  check_layout<Element, Stored, Sum, M, N, K, true>(lowest);
  check_layout<Element, Stored, Sum, M, N, K, false>(lowest);
}

CASE(products) {
  check<half, float, 16, 16, 16>();
  check<half, half, 32, 8, 16>();
  check<__nv_bfloat16, float, 8, 32, 16>();
  check<precision::tf32, float, 16, 16, 8, float>();
  check<signed char, int, 16, 16, 16>(-120);
  check<unsigned char, int, 8, 32, 16>(240);
  check<signed char, int, 32, 8, 16>();
  check<double, double, 8, 8, 4>();
}

__global__ void load_in_part(const float* tile, int lanes) {
  fragment<accumulator, 16, 16, 16, float> sum;
  if (threadIdx.x < lanes) load_matrix_sync(sum, tile, 16, mem_row_major);
  store_matrix_sync(const_cast<float*>(tile), sum, 16, mem_col_major);
}

CASE(half_a_warp) { load_in_part<<<1, 32>>>(zeros<float>(256), fixed ? 32 : 16); }
