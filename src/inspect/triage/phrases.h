// Phrases are compared by their letters and digits alone, in any case. So a phrase is still found after it
// was wrapped, flattened, boxed or marked up.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "core/support/integers.h"

namespace cuwhy::triage {

// The ASCII letters, in lower case, and the digits.
std::string letters_of(std::string_view text);

bool is_letter(char byte);

// Whether text with a phrase's letters also has its words. "cuda.OutOfMemory" is not "CUDA out of memory",
// nor is "CUDA error: invalid device" an enum's name.
bool has_shape_of(std::string_view text, std::string_view phrase);

// Finds many phrases in one pass over a stream, with one table look-up a byte (Aho and Corasick).
class PhraseFinder {
 public:
  using State = u32;  // 0 at the start of a stream.

  explicit PhraseFinder(const std::vector<std::string>& phrases);

  // Returns the position just after the next phrase, or `end` if there is none before that.
  size_t advance(State& state, const char* text, size_t position, size_t end) const;

  // The indices of the phrases that the last call of `advance` stopped at.
  const std::vector<u32>& found(State state) const { return endings_[is_hit(state) ? row_of(state) : 0]; }

 private:
  static constexpr u32 kColumns = 37;  // Any other byte, then the digits and the letters.
  static constexpr State kHit = 1U << 31;

  static bool is_hit(State state) { return (state & kHit) != 0; }
  static u32 row_of(State state) { return (state & ~kHit) / kColumns; }

  std::vector<State> next_;
  std::vector<std::vector<u32>> endings_;
};

}  // namespace cuwhy::triage
