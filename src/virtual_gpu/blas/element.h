// The types of a matrix's elements, and conversion to and from the type that we compute in.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <complex>

#include "core/support/integers.h"

namespace cuwhy::blas {

// Numbered as cudaDataType.
enum class Type : int {
  Float = 0,
  Double = 1,
  Half = 2,
  Int8 = 3,
  ComplexFloat = 4,
  ComplexDouble = 5,
  Int32 = 10,
  Bfloat = 14,
};

using Number = std::complex<double>;

struct Half {
  Half() = default;
  explicit Half(float value) {
    const u32 sign = std::bit_cast<u32>(value) >> 16 & 0x8000;
    const float size = std::fabs(value);
    if (std::isnan(value)) {
      bits = 0x7fff;
    } else if (size < 0x1p-14F) {
      // In [0.5, 1) a float steps by 2^-24, as a subnormal half does, so the addition rounds it.
      bits = sign | (std::bit_cast<u32>(size + 0.5F) & 0x7ff);
    } else {
      const u32 rebiased = std::bit_cast<u32>(size) - (112U << 23);
      bits = sign | std::min<u32>((rebiased + 0xfff + (rebiased >> 13 & 1)) >> 13, 0x7c00);
    }
  }

  explicit operator float() const {
    const u32 magnitude = bits & 0x7fffU;
    float size = std::bit_cast<float>((magnitude << 13) + (112U << 23));
    if (magnitude < 0x400) size = static_cast<float>(magnitude) * 0x1p-24F;
    if (magnitude >= 0x7c00) size = std::bit_cast<float>(magnitude << 13 | 0x7f800000);
    return (bits & 0x8000) != 0 ? -size : size;
  }

  u16 bits = 0;
};

struct Bfloat {
  Bfloat() = default;
  explicit Bfloat(float value) {
    const u32 wide = std::bit_cast<u32>(value);
    bits = std::isnan(value) ? 0x7fff : (wide + 0x7fff + (wide >> 16 & 1)) >> 16;
  }

  explicit operator float() const { return std::bit_cast<float>(u32{bits} << 16); }

  u16 bits = 0;
};

template <class T>
inline constexpr bool kIsComplex = false;
template <class T>
inline constexpr bool kIsComplex<std::complex<T>> = true;
template <class T>
inline constexpr bool kIsShortFloat = std::is_same_v<T, Half> || std::is_same_v<T, Bfloat>;

template <class To, class From>
To convert(From value) {
  if constexpr (kIsShortFloat<From>) {
    return convert<To>(static_cast<float>(value));
  } else if constexpr (kIsComplex<From> && !kIsComplex<To>) {
    return convert<To>(value.real());
  } else if constexpr (kIsShortFloat<To>) {
    return To(static_cast<float>(value));
  } else if constexpr (std::is_same_v<To, i8>) {
    return static_cast<i8>(std::clamp<double>(std::nearbyint(value), -128, 127));
  } else if constexpr (std::is_same_v<To, i32>) {
    return static_cast<i32>(std::llrint(value));
  } else {
    return static_cast<To>(value);
  }
}

// Calls `work` with a value of the C++ type. Returns false for a type that we lack.
template <class Work>
bool with_type(Type type, Work work) {
  switch (type) {
    case Type::Float:
      return work(float{}), true;
    case Type::Double:
      return work(double{}), true;
    case Type::Half:
      return work(Half{}), true;
    case Type::Int8:
      return work(i8{}), true;
    case Type::ComplexFloat:
      return work(std::complex<float>{}), true;
    case Type::ComplexDouble:
      return work(std::complex<double>{}), true;
    case Type::Int32:
      return work(i32{}), true;
    case Type::Bfloat:
      return work(Bfloat{}), true;
  }
  return false;
}

// 0 for a type that we lack.
inline i64 size_of(Type type) {
  i64 size = 0;
  with_type(type, [&](auto element) { size = sizeof element; });
  return size;
}

}  // namespace cuwhy::blas
