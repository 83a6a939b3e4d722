// What `mma` and `wmma` share: elements packed in registers, and the product of a warp's matrices.
#pragma once

#include <array>

#include "virtual_gpu/engine/execution/block.h"
#include "virtual_gpu/engine/lowering/builder.h"

namespace cuwhy::engine {

enum class Element : u8 { F16, BF16, TF32, F32, F64, S8, U8, S32, E4M3, E5M2 };

constexpr u32 bits_of(Element element) {
  constexpr std::array<u32, 10> kBits = {16, 16, 32, 32, 64, 8, 8, 32, 8, 8};
  return kBits[static_cast<size_t>(element)];
}

constexpr u32 per_register(Element element) { return bits_of(element) >= 32 ? 1 : 32 / bits_of(element); }

// D = A B + C, where A is m by k and B is k by n. It fits in `Op::offset`.
struct MatrixProduct {
  u8 m = 0;
  u8 n = 0;
  u8 k = 0;
  Element d{};
  Element a{};
  Element b{};
  Element c{};
  bool saturates = false;
};

// Row-major. A double holds every element exactly, and a sum of 8-bit products too.
using Matrix = std::array<double, 1024>;

// `raw` may have anything above the element's bits.
double decode_element(Element element, u64 raw);
u64 encode_element(Element element, double value, bool saturates);

// The registers that hold one lane's part of a matrix.
class Fragment {
 public:
  static constexpr u32 kMostRegisters = 8;

  Fragment(Element element, std::span<const Slot> slots) : element_(element), slots_(slots) {}

  void open_for_reading(Registers& registers);
  void open_for_writing(Registers& registers);
  u32 elements() const { return slots_.size() * per_register(element_); }

  u64 bits(u32 lane, u32 index) const;
  void set_bits(u32 lane, u32 index, u64 bits) const;
  // The registers of a warp's lanes, one lane after another, as the bytes of a matrix. Those of its lanes
  // that lie past its end start over.
  void read_warp(u32 warp, void* matrix, size_t bytes) const;
  void write_warp(u32 warp, const void* matrix, size_t bytes) const;
  double get(u32 lane, u32 index) const;
  void set(u32 lane, u32 index, double value, bool saturates) const;

 private:
  Element element_;
  std::span<const Slot> slots_;
  std::array<void*, kMostRegisters> lanes_{};
};

// Adds A B to `sum`.
void multiply_matrices(VectorUnit unit, const MatrixProduct& shape, const Matrix& a, const Matrix& b,
                       Matrix& sum);

// Tells the block's dead reads of bytes that a fragment is loaded from or stored to.
void note_fragment_bytes(Block& block, const Op& op, AccessKind kind, const u8* bytes);

std::optional<Element> take_element(Modifiers& modifiers);
// Fills in m, n and k from a modifier such as `.m16n8k16`.
void take_shape(Modifiers& modifiers, MatrixProduct& shape);
// Takes `.sync` and `.aligned`, and waits for the whole warp.
void gather_warp(Builder& builder);
// Appends an operand's registers, of which there must be `count`.
void append_fragment(Builder& builder, size_t operand, Element element, size_t count, Slots& slots);
Slots temporary_fragment(Builder& builder, Element element);
void define_fragment(Builder& builder, const Slots& values);

}  // namespace cuwhy::engine
