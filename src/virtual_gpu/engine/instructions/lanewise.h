// Lifts a small function of one lane's values to an instruction of the whole block.
#pragma once

#include <bit>
#include <type_traits>
#include <utility>

#include "virtual_gpu/engine/lane_mask.h"
#include "virtual_gpu/engine/program.h"
#include "virtual_gpu/engine/vector_unit.h"

namespace cuwhy::engine {

Handler lanewise_handler(u32 arity, Opcode opcode, bool sets_float_mode);

template <class T>
using LaneOf = std::conditional_t<sizeof(T) == 8, u64, u32>;

template <class T>
constexpr T from_lane(LaneOf<T> lane) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::bit_cast<T>(lane);
  } else {
    return static_cast<T>(lane);
  }
}

template <class T>
constexpr LaneOf<T> to_lane(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::bit_cast<LaneOf<T>>(value);
  } else {
    return static_cast<LaneOf<T>>(value);  // NOLINT(bugprone-signed-char-misuse): it is to be extended.
  }
}

template <auto Function>
struct Lifted;

template <class Result, class... Args, Result (*Function)(Args...)>
struct Lifted<Function> {
  static u64 scalar(const u64* inputs) {
    return [&]<size_t... N>(std::index_sequence<N...>) {
      return to_lane(Function(from_lane<Args>(static_cast<LaneOf<Args>>(inputs[N]))...));
    }
    (std::index_sequence_for<Args...>{});
  }

  static void loop(void* result, const void* a, const void* b, const void* c, const void* d,
                   Lanewise::Warps warps) {
    const std::array inputs = {a, b, c, d};
    [&]<size_t... N>(std::index_sequence<N...>) {
      over(static_cast<LaneOf<Result>*>(result), warps.first, warps.end,
           static_cast<const LaneOf<Args>*>(inputs[N])...);
    }
    (std::index_sequence_for<Args...>{});
  }

  static void over(LaneOf<Result>* result, size_t first_warp, size_t end_warp,
                   const LaneOf<Args>*... inputs) {
    for (size_t first = first_warp * kWarpSize; first < end_warp * kWarpSize; first += kWarpSize) {
      CUWHY_INDEPENDENT_LANES
      for (size_t lane = 0; lane < kWarpSize; ++lane) {
        result[first + lane] = to_lane(Function(from_lane<Args>(inputs[first + lane])...));
      }
    }
  }

  static constexpr Lanewise with(std::array<Lanewise::Loop, 3> loops, Primitive primitive = Primitive::None) {
    u8 wide_inputs = 0;
    u8 arity = 0;
    ((wide_inputs |= (sizeof(Args) == 8 ? 1 : 0) << arity++), ...);
    return {scalar, loops, arity, sizeof(Result) == 8, wide_inputs, primitive};
  }
};

// The primitive counts only for a function of 32-bit values.
template <auto Function, Primitive Compiled = Primitive::None>
inline constexpr Lanewise lanewise = Lifted<Function>::with(Vectorized<Lifted<Function>::loop>::kVariants,
                                                            Compiled);

// For a function that is rare, or that no vector unit would speed up.
template <auto Function>
inline constexpr Lanewise lane_by_lane =
    Lifted<Function>::with({Lifted<Function>::loop, Lifted<Function>::loop, Lifted<Function>::loop});

// Calls `make` with the one of `Types` that stands for a PTX type; null if none does. Where the sign makes
// no difference, list only unsigned types.
template <class... Types, class Make>
const Lanewise* typed(ptx::Type type, Make make) {
  constexpr bool kSignMatters = ((std::is_integral_v<Types> && std::is_signed_v<Types>) || ...);
  const Lanewise* found = nullptr;
  const auto consider = [&]<class T>(T sample) {
    const bool fits = std::is_floating_point_v<T>
                          ? type == ptx::Type::F32 || type == ptx::Type::F64
                          : !is_float(type) && (!kSignMatters || is_signed(type) == std::is_signed_v<T>);
    if (fits && sizeof(T) == size_of(type)) found = make(sample);
  };
  (consider(Types{}), ...);
  return found;
}

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a template's name.
#define CUWHY_LANEWISE(function) []<class T>(T) { return &lanewise<function<T>>; }
#define CUWHY_PRIMITIVE(function, primitive) \
  []<class T>(T) { return &lanewise<function<T>, Primitive::primitive>; }
#define CUWHY_LANE_BY_LANE(function) []<class T>(T) { return &lane_by_lane<function<T>>; }
// NOLINTEND(bugprone-macro-parentheses)

// Functions that several families need.

constexpr u32 truth(bool condition) { return condition ? ~0U : 0; }

template <class To, class From>
constexpr To convert(From value) {
  return static_cast<To>(value);  // NOLINT(bugprone-signed-char-misuse): it is to be extended.
}

template <class T>
constexpr T add(T a, T b) {
  return a + b;
}

template <class T>
constexpr T select(T a, T b, u32 predicate) {
  return predicate != 0 ? a : b;
}

template <class T>
constexpr T minimum(T a, T b) {
  return b < a ? b : a;
}

template <class T>
constexpr T maximum(T a, T b) {
  return a < b ? b : a;
}

template <class T>
constexpr T bit_and(T a, T b) {
  return a & b;
}

template <class T>
constexpr T bit_or(T a, T b) {
  return a | b;
}

template <class T>
constexpr T bit_xor(T a, T b) {
  return a ^ b;
}

template <class T>
constexpr T bit_not(T a) {
  return ~a;
}

constexpr u32 join_bytes(u8 low, u8 high) { return low | u32{high} << 8; }
constexpr u32 join_halves(u16 low, u16 high) { return low | u32{high} << 16; }
constexpr u32 high_half(u32 pair) { return pair >> 16; }
constexpr u64 join_words(u32 low, u32 high) { return low | u64{high} << 32; }
constexpr u32 high_word(u64 pair) { return pair >> 32; }

}  // namespace cuwhy::engine
