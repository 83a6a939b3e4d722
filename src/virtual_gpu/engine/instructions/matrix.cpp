#include "virtual_gpu/engine/instructions/matrix.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "virtual_gpu/engine/instructions/small_floats.h"

namespace cuwhy::engine {
namespace {

Type register_type(Element element) { return element == Element::F64 ? Type::B64 : Type::B32; }

// PTX leaves the order and the rounding of the sum open, and asks for at least single precision.
template <class Sum>
void add_products(const MatrixProduct* shape, const double* a, const double* b, double* sum) {
  constexpr size_t kStep = 8;
  const size_t n = shape->n;
  const size_t k = shape->k;
  for (size_t row = 0; row < shape->m; ++row) {
    for (size_t first = 0; first < n; first += kStep) {
      std::array<Sum, kStep> totals;
      std::copy_n(sum + row * n + first, kStep, totals.begin());
      for (size_t inner = 0; inner < k; ++inner) {
        for (size_t column = 0; column < kStep; ++column) {
          totals[column] = static_cast<Sum>(
              std::fma(a[row * k + inner], b[inner * n + first + column], double{totals[column]}));
        }
      }
      std::copy_n(totals.begin(), kStep, sum + row * n + first);
    }
  }
}

// With a fixed count of registers, the compiler moves whole vectors.
template <class Word, size_t Count>
void read_words(void* const* registers, size_t warp, void* matrix, size_t words) {
  constexpr size_t kStep = 4;
  std::array<const Word*, Count> from;
  for (size_t number = 0; number < Count; ++number)
    from[number] = static_cast<const Word*>(registers[number]) + warp * kWarpSize;
  Word* __restrict const to = static_cast<Word*>(matrix);
  // Malformed PTX may give too few registers.
  if (words > Count * kWarpSize) std::fill_n(to, words, 0);
  for (size_t first = 0; first < kWarpSize && first * Count < words; first += kStep) {
    std::array<std::array<Word, kStep>, Count> columns;
#pragma GCC unroll 8
    for (size_t number = 0; number < Count; ++number)
      std::memcpy(&columns[number], from[number] + first, sizeof columns[0]);
#pragma GCC unroll 32
    for (size_t index = 0; index < kStep * Count; ++index)
      to[first * Count + index] = columns[index % Count][index / Count];
  }
}

// `words` is a power of two.
template <class Word, size_t Count>
void write_words(void* const* registers, size_t warp, const void* matrix, size_t words) {
  constexpr size_t kStep = 4;
  for (size_t first = 0; first < kWarpSize; first += kStep) {
    std::array<Word, kStep * Count> rows;
    std::memcpy(&rows, static_cast<const Word*>(matrix) + (first * Count & (words - 1)), sizeof rows);
#pragma GCC unroll 32
    for (size_t index = 0; index < kStep * Count; ++index)
      static_cast<Word*>(registers[index / kStep])[warp * kWarpSize + first + index % kStep] =
          rows[index % kStep * Count + index / kStep];
  }
}

}  // namespace

void Fragment::open_for_reading(Registers& registers) {
  for (size_t slot = 0; slot < slots_.size(); ++slot)
    lanes_[slot] = const_cast<void*>(registers.lanes(slots_[slot]));
}

void Fragment::open_for_writing(Registers& registers) {
  for (size_t slot = 0; slot < slots_.size(); ++slot) lanes_[slot] = registers.lanes_to_write(slots_[slot]);
}

u64 Fragment::bits(u32 lane, u32 index) const {
  if (element_ == Element::F64) return static_cast<const u64*>(lanes_[index])[lane];
  const u32 start = index * bits_of(element_);
  return static_cast<const u32*>(lanes_[start / 32])[lane] >> (start % 32);
}

void Fragment::set_bits(u32 lane, u32 index, u64 bits) const {
  if (element_ == Element::F64) {
    static_cast<u64*>(lanes_[index])[lane] = bits;
    return;
  }
  const u32 start = index * bits_of(element_);
  const u32 mask = ~0U >> (32 - bits_of(element_)) << (start % 32);
  u32& word = static_cast<u32*>(lanes_[start / 32])[lane];
  word = (word & ~mask) | (bits << (start % 32) & mask);
}

void Fragment::read_warp(u32 warp, void* matrix, size_t bytes) const {
  const size_t count = std::countr_zero(slots_.size());
  if (element_ == Element::F64)
    return (count == 0 ? read_words<u64, 1> : read_words<u64, 2>)(lanes_.data(), warp, matrix,
                                                                  bytes / sizeof(u64));
  constexpr std::array kReads = {read_words<u32, 1>, read_words<u32, 2>, read_words<u32, 4>,
                                 read_words<u32, 8>};
  kReads[count](lanes_.data(), warp, matrix, bytes / sizeof(u32));
}

void Fragment::write_warp(u32 warp, const void* matrix, size_t bytes) const {
  const size_t count = std::countr_zero(slots_.size());
  if (element_ == Element::F64)
    return (count == 0 ? write_words<u64, 1> : write_words<u64, 2>)(lanes_.data(), warp, matrix,
                                                                    bytes / sizeof(u64));
  constexpr std::array kWrites = {write_words<u32, 1>, write_words<u32, 2>, write_words<u32, 4>,
                                  write_words<u32, 8>};
  kWrites[count](lanes_.data(), warp, matrix, bytes / sizeof(u32));
}

double Fragment::get(u32 lane, u32 index) const { return decode_element(element_, bits(lane, index)); }

double decode_element(Element element, u64 raw) {
  switch (element) {
    case Element::F16:
      return from_half(raw);
    case Element::BF16:
      return from_bfloat(raw);
    case Element::TF32:
      return from_tf32(raw);
    case Element::F32:
      return std::bit_cast<float>(static_cast<u32>(raw));
    case Element::F64:
      return std::bit_cast<double>(raw);
    case Element::S8:
      return static_cast<i8>(raw);
    case Element::U8:
      return static_cast<u8>(raw);
    case Element::S32:
      return static_cast<i32>(raw);
    case Element::E4M3:
      return from_e4m3(raw);
    case Element::E5M2:
      return from_e5m2(raw);
  }
  return 0;
}

void Fragment::set(u32 lane, u32 index, double value, bool saturates) const {
  set_bits(lane, index, encode_element(element_, value, saturates));
}

u64 encode_element(Element element, double value, bool saturates) {
  using Limits = std::numeric_limits<i32>;
  u64 raw = std::bit_cast<u64>(value);
  if (element == Element::F16) raw = to_half(static_cast<float>(value));
  if (element == Element::F32) raw = std::bit_cast<u32>(canonical(static_cast<float>(value)));
  if (element == Element::S32)
    raw = static_cast<i64>(saturates ? std::clamp<double>(value, Limits::min(), Limits::max()) : value);
  return raw;
}

void multiply_matrices(VectorUnit unit, const MatrixProduct& shape, const Matrix& a, const Matrix& b,
                       Matrix& sum) {
  // As in tile_products.cpp, so that both give the same bits.
  const bool in_singles = shape.a == Element::F16 || shape.a == Element::BF16 || shape.a == Element::TF32;
  (in_singles ? Vectorized<add_products<float>>::run : Vectorized<add_products<double>>::run)(
      unit, &shape, a.data(), b.data(), sum.data());
}

void note_fragment_bytes(Block& block, const Op& op, AccessKind kind, const u8* bytes) {
  if (kind == AccessKind::Read) return block.dead_reads.use(block, op, bytes, op.size);
  block.dead_reads.overwrite(bytes, op.size);
}

std::optional<Element> take_element(Modifiers& modifiers) {
  const auto found =
      modifiers.take_one({"f16", "bf16", "tf32", "f32", "f64", "s8", "u8", "s32", "e4m3", "e5m2"});
  if (!found) return std::nullopt;
  return static_cast<Element>(*found);
}

void take_shape(Modifiers& modifiers, MatrixProduct& shape) {
  constexpr std::array<std::array<u8, 3>, 11> kShapes = {{{8, 8, 4},
                                                          {8, 8, 16},
                                                          {16, 8, 4},
                                                          {16, 8, 8},
                                                          {16, 8, 16},
                                                          {16, 8, 32},
                                                          {16, 8, 64},
                                                          {16, 16, 8},
                                                          {16, 16, 16},
                                                          {8, 32, 16},
                                                          {32, 8, 16}}};
  const auto [m, n, k] =
      kShapes.at(modifiers.take_choice({"m8n8k4", "m8n8k16", "m16n8k4", "m16n8k8", "m16n8k16", "m16n8k32",
                                        "m16n8k64", "m16n16k8", "m16n16k16", "m8n32k16", "m32n8k16"}));
  shape.m = m;
  shape.n = n;
  shape.k = k;
}

void gather_warp(Builder& builder) {
  builder.modifiers.ignore({"sync", "aligned"});
  builder.gather(builder.constant(kFullWarp), BasicBlock::Gather::Exchange);
}

void append_fragment(Builder& builder, size_t operand, Element element, size_t count, Slots& slots) {
  require(builder.items(operand).size() == count && std::has_single_bit(count) &&
          count <= Fragment::kMostRegisters);
  for (const ptx::Operand& item : builder.items(operand))
    slots.push_back(builder.value(item, register_type(element)));
}

Slots temporary_fragment(Builder& builder, Element element) {
  require(std::has_single_bit(builder.items(0).size()) &&
          builder.items(0).size() <= Fragment::kMostRegisters);
  Slots slots(builder.items(0).size());
  for (Slot& slot : slots) slot = builder.temporary(register_type(element));
  return slots;
}

void define_fragment(Builder& builder, const Slots& values) {
  for (size_t index = 0; index < values.size(); ++index)
    builder.define(builder.items(0)[index], values[index], Type::B32);
}

}  // namespace cuwhy::engine
