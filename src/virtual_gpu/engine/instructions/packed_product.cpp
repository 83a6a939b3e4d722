#include "virtual_gpu/engine/instructions/packed_product.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "virtual_gpu/engine/instructions/small_floats.h"

namespace cuwhy::engine {
namespace {

constexpr size_t kSide = 8;
constexpr size_t kMostElements = 512;

using Singles = float __attribute__((vector_size(kSide * sizeof(float))));
using Widened = std::array<float, kMostElements>;

// In pieces of a fixed size, which the compiler turns into vectors.
template <class Visit>
void for_each_element(size_t count, Visit visit) {
  for (size_t first = 0; first < count; first += kWarpSize) {
    CUWHY_INDEPENDENT_LANES
    for (size_t lane = 0; lane < kWarpSize; ++lane) visit(first + lane);
  }
}

void widen(Element element, const void* packed, size_t count, Widened& out) {
  const auto each = [&]<class Bits>(Bits /*type*/, auto decode) {
    for_each_element(count,
                     [&](size_t index) { out[index] = decode(static_cast<const Bits*>(packed)[index]); });
  };
  if (element == Element::F16) return each(u16{}, [](u16 bits) { return from_half(bits); });
  if (element == Element::BF16) return each(u16{}, [](u16 bits) { return from_bfloat(bits); });
  if (element == Element::TF32) return each(u32{}, [](u32 bits) { return from_tf32(bits); });
  if (element == Element::S8) return each(i8{}, [](i8 value) { return static_cast<float>(value); });
  if (element == Element::U8) return each(u8{}, [](u8 value) { return static_cast<float>(value); });
  if (element == Element::F32) return each(float{}, [](float value) { return value; });
  // Integer sums are added later. Those of a tile's 8-bit products are exact in singles.
  for_each_element(count, [&](size_t index) { out[index] = 0; });
}

void add_products(const MatrixProduct& shape, const Widened& a, const Widened& b, Widened& sum) {
  const size_t n = shape.n;
  const size_t k = shape.k;
  for (size_t top = 0; top < shape.m; top += kSide) {
    for (size_t left = 0; left < n; left += kSide) {
      Singles totals[kSide];
#pragma GCC unroll 8
      for (size_t row = 0; row < kSide; ++row)
        std::memcpy(&totals[row], &sum[(top + row) * n + left], sizeof(Singles));
      for (size_t inner = 0; inner < k; ++inner) {
        Singles of_b;
        std::memcpy(&of_b, &b[inner * n + left], sizeof of_b);
#pragma GCC unroll 8
        for (size_t row = 0; row < kSide; ++row) totals[row] += a[(top + row) * k + inner] * of_b;
      }
#pragma GCC unroll 8
      for (size_t row = 0; row < kSide; ++row)
        std::memcpy(&sum[(top + row) * n + left], &totals[row], sizeof(Singles));
    }
  }
}

i32 saturated_sum(i32 before, i32 added) {
  using Limits = std::numeric_limits<i32>;
  return added < 0 ? std::max(before, Limits::min() - added) + added
                   : std::min(before, Limits::max() - added) + added;
}

void multiply(const MatrixProduct* given, const void* packed_a, const void* packed_b, void* packed_sum) {
  const MatrixProduct shape = *given;
  const size_t count = size_t{shape.m} * shape.n;
  alignas(Singles) Widened a;
  alignas(Singles) Widened b;
  alignas(Singles) Widened sum;
  widen(shape.a, packed_a, size_t{shape.m} * shape.k, a);
  widen(shape.b, packed_b, size_t{shape.k} * shape.n, b);
  widen(shape.c, packed_sum, count, sum);
  add_products(shape, a, b, sum);
  auto* const words = static_cast<i32*>(packed_sum);
  if (shape.d == Element::F16) {
    for_each_element(count,
                     [&](size_t index) { static_cast<u16*>(packed_sum)[index] = to_half(sum[index]); });
  } else if (shape.d == Element::F32) {
    for_each_element(count,
                     [&](size_t index) { static_cast<float*>(packed_sum)[index] = canonical(sum[index]); });
  } else if (shape.saturates) {
    for_each_element(count, [&](size_t index) {
      words[index] = saturated_sum(words[index], static_cast<i32>(sum[index]));
    });
  } else {
    for_each_element(
        count, [&](size_t index) { static_cast<u32*>(packed_sum)[index] += static_cast<i32>(sum[index]); });
  }
}

}  // namespace

bool is_packed_product(const MatrixProduct& shape) {
  using enum Element;
  const auto all_are = [](std::initializer_list<Element> given, std::initializer_list<Element> allowed) {
    return std::ranges::all_of(given, [&](Element each) { return std::ranges::count(allowed, each) > 0; });
  };
  if (std::max(shape.m, shape.n) * size_t{shape.k} > kMostElements) return false;
  if (all_are({shape.a, shape.b}, {S8, U8})) return all_are({shape.c, shape.d}, {S32});
  return all_are({shape.a, shape.b}, {F16, BF16, TF32}) && all_are({shape.c, shape.d}, {F16, F32});
}

void multiply_packed(VectorUnit unit, const MatrixProduct& shape, const void* a, const void* b, void* sum) {
  Vectorized<multiply>::run(unit, &shape, a, b, sum);
}

}  // namespace cuwhy::engine
