// Compiles a loop once for each x86 vector width, and picks one at run time.
#pragma once

#include <array>
#include <string_view>

#include "core/support/integers.h"

namespace cuwhy::engine {

enum class VectorUnit : u8 { Portable, Avx2, Avx512 };

inline constexpr std::array<std::string_view, 3> kVectorUnitNames = {"portable", "avx2", "avx512"};

// The widest that this processor has. CUWHY_VECTORS may name a narrower one.
VectorUnit best_vector_unit();

template <auto Loop>
struct Vectorized;

template <class Result, class... Args, Result (*Loop)(Args...)>
struct Vectorized<Loop> {
  [[gnu::flatten]] static Result portable(Args... args) { return Loop(args...); }
  [[gnu::flatten, gnu::target("avx2,fma,bmi,bmi2,lzcnt,popcnt")]] static Result avx2(Args... args) {
    return Loop(args...);
  }
  [[gnu::flatten,
    gnu::target("avx512f,avx512dq,avx512bw,avx512vl,avx512cd,fma,bmi,bmi2,lzcnt,popcnt")]] static Result
  avx512(Args... args) {
    return Loop(args...);
  }

  static constexpr std::array<Result (*)(Args...), 3> kVariants = {portable, avx2, avx512};

  static Result run(VectorUnit unit, Args... args) { return kVariants[static_cast<size_t>(unit)](args...); }
};

inline constexpr size_t kCacheLine = 64;

template <size_t Size>
void prefetch(const u8* bytes) {
#pragma GCC unroll 8
  for (size_t line = 0; line < Size; line += kCacheLine) __builtin_prefetch(bytes + line, 0, 2);
}

// The loop's output may be one of its inputs, but never overlaps one at an offset.
#ifdef __clang__
#define CUWHY_INDEPENDENT_LANES _Pragma("clang loop vectorize(assume_safety)")
#else
#define CUWHY_INDEPENDENT_LANES _Pragma("GCC ivdep") _Pragma("GCC unroll 4")
#endif

}  // namespace cuwhy::engine
