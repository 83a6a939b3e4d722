// PTX ISA, "mma", "mma.sp", "ldmatrix", "stmatrix" and "movmatrix". In all their fragments four neighbouring
// lanes, a quad, share a row of A and of C, or a column of B.
#include <cstring>

#include "virtual_gpu/engine/execution/access.h"
#include "virtual_gpu/engine/instructions/families.h"
#include "virtual_gpu/engine/instructions/matrix.h"
#include "virtual_gpu/engine/instructions/tile_products.h"

namespace cuwhy::engine {
namespace {

constexpr u32 kQuad = 4;
constexpr size_t kSide = 8;  // Of a matrix that is moved.
constexpr u32 kDense = ~0U;

struct RegisterCounts {
  u32 a;
  u32 b;
  u32 c;
  u32 d;
};

RegisterCounts registers_for(const MatrixProduct& shape, bool sparse) {
  const auto count = [](u32 elements, Element element) {
    return elements / kWarpSize / per_register(element);
  };
  return {count(shape.m * shape.k / (sparse ? 2 : 1), shape.a), count(shape.k * shape.n, shape.b),
          count(shape.m * shape.n, shape.c), count(shape.m * shape.n, shape.d)};
}

// A sparse A keeps two of every four elements, or one of two for tf32, and four bits say which. Which lanes
// of the quad hold those bits depends on the element's size, and on `selector`.
u32 sparse_column(const MatrixProduct& shape, const u32* metadata, u32 selector, u32 row, u32 stored_column) {
  const bool one_of_two = shape.a == Element::TF32;
  const u32 chunk = one_of_two ? stored_column : stored_column / 2;
  const u32 chunks = shape.k / (one_of_two ? 2 : 4);
  const bool bytes = bits_of(shape.a) == 8;
  const u32 holder = bytes ? 2 * selector + row / 8 + chunk / 8 * 2 : chunks / 4 * selector + chunk / 4;
  const u32 nibble =
      metadata[row % 8 * kQuad + holder % kQuad] >> 4 * (bytes ? chunk % 8 : row / 8 * 4 + chunk % 4);
  return one_of_two ? 2 * chunk + (nibble & 3) / 2 : 4 * chunk + (nibble >> 2 * (stored_column % 2) & 3);
}

// Inputs: the registers of A, B and C, and the metadata of a sparse A. `detail` is its selector.
void multiply(Block& block, const Op& op) {
  const auto shape = std::bit_cast<MatrixProduct>(op.offset);
  const bool sparse = op.detail != kDense;
  if (!sparse && block.active().dense && is_tile_product(shape)) return multiply_tiles(block, op, shape);
  const RegisterCounts counts = registers_for(shape, sparse);
  Fragment a(shape.a, op.inputs().first(counts.a));
  Fragment b(shape.b, op.inputs().subspan(counts.a, counts.b));
  Fragment c(shape.c, op.inputs().subspan(counts.a + counts.b, counts.c));
  Fragment d(shape.d, op.outputs());
  for (Fragment* input : {&a, &b, &c}) input->open_for_reading(block.registers);
  const u32* metadata = sparse ? block.registers.lanes<u32>(op.inputs().back()) : nullptr;
  d.open_for_writing(block.registers);

  const u32 packed = per_register(shape.a);
  const u32 row_halves = shape.m / 8;
  const auto sum_place = [&](u32 bit, u32 index) {
    return (bit / kQuad + index / 2 * 8) * shape.n + bit % kQuad * 2 + index % 2;
  };
  Matrix left;
  Matrix right;
  Matrix sum;
  for (u32 warp = block.active().first_warp; warp < block.active().end_warp; ++warp) {
    if (block.active().mask.warps[warp] == 0) continue;
    const u32 first = warp * kWarpSize;
    if (sparse) std::fill_n(left.begin(), shape.m * shape.k, 0);
    for (u32 bit = 0; bit < kWarpSize; ++bit) {
      for (u32 number = 0; number < counts.a; ++number) {
        const u32 row = bit / kQuad + (row_halves == 2 ? number % 2 * 8 : 0);
        for (u32 part = 0; part < packed; ++part) {
          u32 column = ((number >> (row_halves - 1)) * kQuad + bit % kQuad) * packed + part;
          if (sparse) column = sparse_column(shape, metadata + first, op.detail, row, column);
          left[row * shape.k + column] = a.get(first + bit, number * packed + part);
        }
      }
      for (u32 number = 0; number < counts.b; ++number) {
        for (u32 part = 0; part < packed; ++part) {
          right[((number * kQuad + bit % kQuad) * packed + part) * shape.n + bit / kQuad] =
              b.get(first + bit, number * packed + part);
        }
      }
      for (u32 index = 0; index < 2 * row_halves; ++index)
        sum[sum_place(bit, index)] = c.get(first + bit, index);
    }
    multiply_matrices(block.registers.unit(), shape, left, right, sum);
    for_each_bit(block.active().mask.warps[warp], [&](u32 bit) {
      for (u32 index = 0; index < 2 * row_halves; ++index)
        d.set(first + bit, index, sum[sum_place(bit, index)], shape.saturates);
    });
  }
}

void lower_mma(Builder& builder) {
  Modifiers& modifiers = builder.modifiers;
  const bool sparse = modifiers.ignore({"sp", "sp::ordered_metadata"});
  MatrixProduct shape{.saturates = modifiers.take("satfinite")};
  take_shape(modifiers, shape);
  for (Element* element : {&shape.d, &shape.a, &shape.b, &shape.c}) {
    const auto found = take_element(modifiers);
    require(found.has_value());
    *element = *found;
  }
  require(modifiers.take("row") && modifiers.take("col") && shape.n == 8 && shape.m <= 16 &&
          bits_of(shape.a) == bits_of(shape.b) && bits_of(shape.c) >= 16 && bits_of(shape.d) >= 16 &&
          (!sparse || shape.m == 16));
  modifiers.ignore({"rn"});
  gather_warp(builder);
  const RegisterCounts counts = registers_for(shape, sparse);
  Slots in;
  append_fragment(builder, 1, shape.a, counts.a, in);
  append_fragment(builder, 2, shape.b, counts.b, in);
  append_fragment(builder, 3, shape.c, counts.c, in);
  if (sparse) in.push_back(builder.input(4, Type::B32));
  const Slots out = temporary_fragment(builder, shape.d);
  require(out.size() == counts.d);
  const u32 selector = sparse ? builder.literal(5) % kQuad : kDense;
  Op& op = builder.emit(multiply, out, in);
  op.offset = std::bit_cast<i64>(shape);
  op.detail = selector;
  op.effect = Effect::Matrix;
  define_fragment(builder, out);
}

// Eight lanes give the addresses of each 8 by 8 matrix's rows.
void locate_rows(Block& block, const Op& op, AccessKind kind, size_t matrices) {
  const ActiveLanes& active = block.active();
  const auto rows = static_cast<u32>(kSide * matrices);
  if (rows == kWarpSize && active.dense && block.checker() == nullptr && !block.dead_reads.rest_in_memory()) {
    const Targets targets = locate(block, op, pattern_of(op, kind));
    if (targets.strided) active.for_each([&](u32 lane) { block.pointers[lane] = targets.at(lane); });
    return;
  }
  for (u32 warp = active.first_warp; warp < active.end_warp; ++warp) {
    if (active.mask.warps[warp] == 0) continue;
    for (u32 lane = warp * kWarpSize; lane < warp * kWarpSize + rows; ++lane) {
      block.pointers[lane] = locate_lane(block, op, pattern_of(op, kind), lane, op.size);
      if (block.dead_reads.rest_in_memory()) note_fragment_bytes(block, op, kind, block.pointers[lane]);
    }
  }
}

void read_matrix(u16* halves, u8* const* rows, bool transposes) {
  using Row = u16 __attribute__((vector_size(sizeof(u16) * kSide)));
  std::array<Row, kSide> matrix;
#pragma GCC unroll 8
  for (size_t row = 0; row < kSide; ++row) std::memcpy(&matrix[row], rows[row], sizeof(Row));
  // Three perfect shuffles transpose it.
  if (transposes) {
#pragma GCC unroll 3
    for (int round = 0; round < 3; ++round) {
      const std::array<Row, kSide> before = matrix;
#pragma GCC unroll 4
      for (size_t row = 0; row < kSide / 2; ++row) {
        matrix[2 * row] =
            __builtin_shufflevector(before[row], before[row + kSide / 2], 0, 8, 1, 9, 2, 10, 3, 11);
        matrix[2 * row + 1] =
            __builtin_shufflevector(before[row], before[row + kSide / 2], 4, 12, 5, 13, 6, 14, 7, 15);
      }
    }
  }
#pragma GCC unroll 8
  for (size_t row = 0; row < kSide; ++row) std::memcpy(halves + row * kSide, &matrix[row], sizeof(Row));
}

// `detail` says to transpose.
template <AccessKind Kind>
void move_matrices(Block& block, const Op& op) {
  const auto slots = Kind == AccessKind::Read ? op.outputs() : op.inputs().subspan(1);
  locate_rows(block, op, Kind, slots.size());
  for (size_t matrix = 0; matrix < slots.size(); ++matrix) {
    // As pairs of 16-bit elements.
    auto* halves = Kind == AccessKind::Read ? block.registers.lanes_to_write<u16>(slots[matrix])
                                            : const_cast<u16*>(block.registers.lanes<u16>(slots[matrix]));
    if (Kind == AccessKind::Read && block.active().dense) {
      for (size_t warp = block.active().first_warp; warp < block.active().end_warp; ++warp)
        read_matrix(halves + 2 * warp * kWarpSize, &block.pointers[warp * kWarpSize + matrix * kSide],
                    op.detail != 0);
      continue;
    }
    block.active().for_each([&](u32 lane) {
      u8* const* rows = &block.pointers[lane / kWarpSize * kWarpSize + matrix * kSide];
      for (u32 part = 0; part < 2; ++part) {
        const size_t across = lane % kWarpSize / kQuad;
        const size_t along = lane % kQuad * 2 + part;
        auto* element =
            reinterpret_cast<u16*>(op.detail != 0 ? rows[along] + 2 * across : rows[across] + 2 * along);
        if (Kind == AccessKind::Read) {
          halves[2 * lane + part] = *element;
        } else {
          *element = halves[2 * lane + part];
        }
      }
    });
  }
  if (Kind == AccessKind::Write) block.note_progress(op.space != Space::Shared);
}

template <AccessKind Kind>
void lower_matrix_move(Builder& builder) {
  constexpr u32 kRowBytes = 16;
  constexpr bool kLoads = Kind == AccessKind::Read;
  Modifiers& modifiers = builder.modifiers;
  const u32 count = 1U << modifiers.take_choice({"x1", "x2", "x4"});
  require(modifiers.take("m8n8") && modifiers.take_type() == Type::B16 &&
          builder.items(kLoads ? 0 : 1).size() == count);
  gather_warp(builder);
  const Slots out = kLoads ? temporary_fragment(builder, Element::F16) : Slots{};
  Slots in;
  if (!kLoads) append_fragment(builder, 1, Element::F16, count, in);
  const Address where = builder.address(kLoads ? 1 : 0, modifiers.take_space());
  Op& op = builder.emit_access(move_matrices<Kind>, out, where, kRowBytes, in);
  op.detail = modifiers.take("trans") ? 1 : 0;
  op.effect = Effect::Matrix;
  define_fragment(builder, out);
}

// A warp's register of halves is an 8 by 8 matrix, row by row.
void transpose(Block& block, const Op& op) {
  const u16* from = block.registers.lanes<u16>(op.input(0));
  u16* to = block.registers.scratch<u16>();
  block.active().for_each([&](u32 lane) {
    const size_t first = lane / kWarpSize * kSide * kSide;
    for (size_t half = 2 * size_t{lane}; half < 2 * size_t{lane} + 2; ++half)
      to[half] = from[first + half % kSide * kSide + half / kSide % kSide];
  });
  block.registers.write_scratch(op.output());
}

void lower_movmatrix(Builder& builder) {
  Modifiers& modifiers = builder.modifiers;
  require(modifiers.take("m8n8") && modifiers.take("trans") && modifiers.take_type() == Type::B16);
  gather_warp(builder);
  const Slot result = builder.temporary(Type::B32);
  builder.emit(transpose, {result}, {builder.input(1, Type::B32)}).effect = Effect::Matrix;
  builder.define(result, Type::B32);
}

constexpr InstructionRow kRows[] = {
    {"mma", lower_mma},
    {"ldmatrix", lower_matrix_move<AccessKind::Read>},
    {"stmatrix", lower_matrix_move<AccessKind::Write>},
    {"movmatrix", lower_movmatrix},
};

}  // namespace

Family mma_instructions() { return kRows; }

}  // namespace cuwhy::engine
