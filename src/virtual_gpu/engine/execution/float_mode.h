// Directed rounding and flushing to zero are done by the processor, through its MXCSR register.
#pragma once

#include <xmmintrin.h>

#include "core/support/integers.h"

namespace cuwhy::engine {

inline constexpr u16 kRoundDown = 0x2000;
inline constexpr u16 kRoundUp = 0x4000;
inline constexpr u16 kRoundToZero = 0x6000;
inline constexpr u16 kFlushSubnormals = 0x8040;

// IEEE defaults plus `bits`, whatever the program has set on this thread.
class FloatMode {
 public:
  explicit FloatMode(u16 bits = 0) : previous_(_mm_getcsr()), nested_(bits != 0) {
    _mm_setcsr(kNoTraps | bits);
  }
  ~FloatMode() { _mm_setcsr(nested_ && met_invalid() ? previous_ | kInvalid : previous_); }
  FloatMode(const FloatMode&) = delete;
  FloatMode& operator=(const FloatMode&) = delete;

  // Whether an operation since the mode was set had no finite result, as 0 / 0 and 1 / 0 have not.
  static bool met_invalid() { return (_mm_getcsr() & (kInvalid | kDivisionByZero | kOverflow)) != 0; }
  static void note_invalid() { _mm_setcsr(_mm_getcsr() | kInvalid); }

 private:
  static constexpr u32 kInvalid = 1;
  static constexpr u32 kDivisionByZero = 4;
  static constexpr u32 kOverflow = 8;
  static constexpr u32 kNoTraps = 0x1F80;
  u32 previous_;
  bool nested_;  // One instruction's mode, inside its launch's.
};

}  // namespace cuwhy::engine
