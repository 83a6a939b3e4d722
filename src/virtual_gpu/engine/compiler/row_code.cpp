#include "virtual_gpu/engine/compiler/row_code.h"

namespace cuwhy::engine {
namespace {

using namespace Xbyak::util;
using Xbyak::RegExp;
using Vectors = std::span<const Vector>;

// Of the 4 by 4 words in the low halves, and likewise in the high ones. It may be done in place.
void transpose_halves(Assembler& code, Vectors from, Vectors to) {
  code.vunpcklps(code.first_scratch, from[0], from[1]);
  code.vunpckhps(code.second_scratch, from[0], from[1]);
  code.vunpcklps(to[1], from[2], from[3]);
  code.vunpckhps(to[3], from[2], from[3]);
  code.vshufps(to[0], code.first_scratch, to[1], 0x44);
  code.vshufps(to[1], code.first_scratch, to[1], 0xEE);
  code.vshufps(to[2], code.second_scratch, to[3], 0x44);
  code.vshufps(to[3], code.second_scratch, to[3], 0xEE);
}

// The first four lanes' bytes go to the low halves, and the others' to the high ones.
void load_with_avx2(Assembler& code, const RegExp& rows, Vectors words) {
  for (size_t row = 0; row < words.size(); ++row) {
    code.vmovups(Xbyak::Xmm(words[row].getIdx()), ptr[rows + row * sizeof(u128)]);
    code.vinsertf128(words[row], words[row], ptr[rows + (words.size() + row) * sizeof(u128)], 1);
  }
  if (words.size() == 4) return transpose_halves(code, words, words);
  code.vshufps(code.first_scratch, words[0], words[1], 0x88);
  code.vshufps(words[1], words[0], words[1], 0xDD);
  code.vmovaps(words[0], code.first_scratch);
}

void store_with_avx2(Assembler& code, const RegExp& rows, Vectors words, Vectors staged) {
  if (words.size() == 4) {
    transpose_halves(code, words, staged);
  } else {
    code.vunpcklps(staged[0], words[0], words[1]);
    code.vunpckhps(staged[1], words[0], words[1]);
  }
  size_t offset = 0;
  for (const u8 halves : {0x20, 0x31}) {
    for (size_t row = 0; row < staged.size(); row += 2, offset += code.vector_bytes) {
      code.vperm2f128(code.first_scratch, staged[row], staged[row + 1], halves);
      code.vmovups(ptr[rows + offset], code.first_scratch);
    }
  }
}

constexpr u32 kWideLanes = 16;

// Where each word of a pair of vectors comes from.
u32 unzipped(u32 word) { return word % kWideLanes * 2 + word / kWideLanes; }
u32 zipped(u32 word) { return word % 2 * kWideLanes + word / 2; }

// Pairs the first half of the vectors with the second, or each with its neighbour.
void rearrange_pairs(Assembler& code, Vectors vectors, size_t distance, u32 (*source_of)(u32)) {
  std::array<std::array<u32, kWideLanes>, 2> sources{};
  for (u32 word = 0; word < 2 * kWideLanes; ++word)
    sources.at(word / kWideLanes).at(word % kWideLanes) = source_of(word);
  for (size_t first = 0; first < vectors.size(); ++first) {
    if ((first & distance) != 0) continue;
    const Vector& low = vectors[first];
    const Vector& high = vectors[first + distance];
    code.vmovaps(code.first_scratch, code.constant(sources[0]));
    code.vmovaps(code.second_scratch, code.constant(sources[1]));
    code.vpermi2ps(code.first_scratch, low, high);
    code.vpermi2ps(code.second_scratch, low, high);
    code.vmovaps(low, code.first_scratch);
    code.vmovaps(high, code.second_scratch);
  }
}

void load_with_avx512(Assembler& code, const RegExp& rows, Vectors words) {
  for (size_t row = 0; row < words.size(); ++row)
    code.vmovups(words[row], ptr[rows + row * code.vector_bytes]);
  for (size_t distance = 1; distance < words.size(); distance *= 2)
    rearrange_pairs(code, words, distance, unzipped);
}

void store_with_avx512(Assembler& code, const RegExp& rows, Vectors words, Vectors staged) {
  for (size_t word = 0; word < words.size(); ++word) code.vmovaps(staged[word], words[word]);
  for (size_t distance = words.size() / 2; distance > 0; distance /= 2)
    rearrange_pairs(code, staged, distance, zipped);
  for (size_t row = 0; row < words.size(); ++row)
    code.vmovups(ptr[rows + row * code.vector_bytes], staged[row]);
}

}  // namespace

void load_rows(Assembler& code, const RegExp& rows, Vectors words) {
  if (words.size() == 1) return code.vmovups(words[0], ptr[rows]);
  (code.has_avx512 ? load_with_avx512 : load_with_avx2)(code, rows, words);
}

void store_rows(Assembler& code, const RegExp& rows, Vectors words, Vectors staged) {
  if (words.size() == 1) return code.vmovups(ptr[rows], words[0]);
  (code.has_avx512 ? store_with_avx512 : store_with_avx2)(code, rows, words, staged);
}

}  // namespace cuwhy::engine
