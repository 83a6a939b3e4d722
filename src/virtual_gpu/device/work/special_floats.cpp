#include "virtual_gpu/device/work/special_floats.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "virtual_gpu/engine/vector_unit.h"

namespace cuwhy::device {
namespace {

// Long enough for vectors, short enough to stop soon after a find.
constexpr size_t kChunk = 2048;

template <class Word, bool (*Matches)(Word)>
bool search(const u8* bytes, size_t count) {
  for (size_t start = 0; start < count; start += kChunk) {
    const size_t end = std::min(count, start + kChunk);
    Word found = 0;
    for (size_t index = start; index < end; ++index) {
      Word word;
      std::memcpy(&word, bytes + index * sizeof word, sizeof word);
      found |= Matches(word) ? ~Word{0} : 0;
    }
    if (found != 0) return true;
  }
  return false;
}

template <class Word, bool (*Matches)(Word)>
bool any(std::span<const u8> bytes) {
  return engine::Vectorized<search<Word, Matches>>::run(engine::best_vector_unit(), bytes.data(),
                                                        bytes.size() / sizeof(Word));
}

template <class Word>
std::make_signed_t<Word> magnitude(Word word) {
  return word & std::numeric_limits<std::make_signed_t<Word>>::max();
}

template <class Word, std::make_signed_t<Word> kInfinity>
struct Format {
  static bool is_nan(Word word) { return magnitude(word) > kInfinity; }
  static bool is_infinite(Word word) { return magnitude(word) == kInfinity; }
  static bool holds(std::span<const u8> bytes, bool nan) {
    return nan ? any<Word, is_nan>(bytes) : any<Word, is_infinite>(bytes);
  }
};

using Bfloat = Format<u16, 0x7F80>;

bool holds(std::span<const u8> bytes, Elements elements, bool nan) {
  switch (elements) {
    case Elements::NoFloats:
      return false;
    case Elements::Half:
      return Format<u16, 0x7C00>::holds(bytes, nan);
    case Elements::Bfloat:
      return Bfloat::holds(bytes, nan);
    case Elements::Double:
      return Format<u64, 0x7FF0000000000000>::holds(bytes, nan);
    default:
      return Format<u32, 0x7F800000>::holds(bytes, nan);
  }
}

// Only the few NaNs that processors make: small negative integers have the bits of the others.
bool is_made_wide_nan(u32 word) {
  const u32 size = magnitude(word);
  // The least difference, which unlike `||` is computed in vectors.
  return std::min(word ^ 0x7FFFFFFF, std::min(size ^ 0x7FC00000, size ^ 0x7FF80000)) == 0;
}

bool is_stray_narrow_nan(u16 word) {
  return Bfloat::is_nan(word) && word != 0x7FFF && magnitude(word) != 0x7FC0;
}

}  // namespace

// The low halves of singles look like any 16-bit NaN by chance, so that strays show that these are no halves.
bool holds_nan(std::span<const u8> bytes, Elements elements) {
  if (elements != Elements::Unknown) return holds(bytes, elements, true);
  if (!Bfloat::holds(bytes, true)) return false;
  return !any<u16, is_stray_narrow_nan>(bytes) || any<u32, is_made_wide_nan>(bytes);
}

bool holds_infinity(std::span<const u8> bytes, Elements elements) { return holds(bytes, elements, false); }

}  // namespace cuwhy::device
