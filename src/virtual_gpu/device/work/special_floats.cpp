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
  static bool is_special(Word word) { return magnitude(word) >= kInfinity; }
  static bool is_nan(Word word) { return magnitude(word) > kInfinity; }
  static bool is_infinite(Word word) { return magnitude(word) == kInfinity; }
  static bool is_plus_infinity(Word word) { return word == kInfinity; }

  static Special infinity_in(std::span<const u8> bytes) {
    if (!any<Word, is_infinite>(bytes)) return Special::None;
    return any<Word, is_plus_infinity>(bytes) ? Special::Infinity : Special::MinusInfinity;
  }

  static Special worst_in(std::span<const u8> bytes) {
    if (!any<Word, is_special>(bytes)) return Special::None;
    return any<Word, is_nan>(bytes) ? Special::Nan : infinity_in(bytes);
  }
};

using Half = Format<u16, 0x7C00>;
using Bfloat = Format<u16, 0x7F80>;
using Single = Format<u32, 0x7F800000>;
using Double = Format<u64, 0x7FF0000000000000>;

// Only the few NaNs that processors make: small negative integers have the bits of the others.
bool is_made_wide_nan(u32 word) {
  const u32 size = magnitude(word);
  // The least difference, which unlike `||` is computed in vectors.
  return std::min(word ^ 0x7FFFFFFF, std::min(size ^ 0x7FC00000, size ^ 0x7FF80000)) == 0;
}

bool is_stray_narrow_nan(u16 word) {
  return Bfloat::is_nan(word) && word != 0x7FFF && magnitude(word) != 0x7FC0;
}

bool is_stray_half_nan(u16 word) { return Half::is_nan(word) && word != 0x7FFF && magnitude(word) != 0x7E00; }

// The low halves of singles look like any 16-bit NaN by chance, so that strays show that these are no halves.
Worst worst_in_untyped(std::span<const u8> bytes) {
  if (!any<u16, Half::is_special>(bytes)) return {};
  if (any<u16, Bfloat::is_nan>(bytes) &&
      (!any<u16, is_stray_narrow_nan>(bytes) || any<u32, is_made_wide_nan>(bytes)))
    return {Special::Nan};
  if (!any<u16, is_stray_half_nan>(bytes)) return {Half::infinity_in(bytes), Elements::Half};
  if (!any<u16, is_stray_narrow_nan>(bytes)) return {Bfloat::infinity_in(bytes)};
  return {std::max(Single::infinity_in(bytes), Double::infinity_in(bytes))};
}

}  // namespace

bool has_infinite_single(std::span<const u8> bytes) { return any<u32, Single::is_infinite>(bytes); }

bool are_moderate(std::span<const u8> bytes, Elements elements) {
  constexpr u32 kExponent = 127 + 40;
  if (elements == Elements::Single) return !any<u32, Format<u32, kExponent << 23>::is_special>(bytes);
  return elements == Elements::Bfloat && !any<u16, Format<u16, kExponent << 7>::is_special>(bytes);
}

Worst worst_in(std::span<const u8> bytes, Elements elements) {
  switch (elements) {
    case Elements::Half:
      return {Half::worst_in(bytes), elements};
    case Elements::Bfloat:
      return {Bfloat::worst_in(bytes), elements};
    case Elements::Single:
      return {Single::worst_in(bytes), elements};
    case Elements::Double:
      return {Double::worst_in(bytes), elements};
    case Elements::Unknown:
      return worst_in_untyped(bytes);
    default:
      return {};
  }
}

}  // namespace cuwhy::device
