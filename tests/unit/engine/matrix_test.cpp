// Fragments are filled here by the PTX ISA's tables, element by element.
#include <gtest/gtest.h>

#include <functional>
#include <numeric>
#include <random>

#include "rig.h"
#include "virtual_gpu/engine/instructions/small_floats.h"

namespace cuwhy::test {
namespace {

struct Place {
  u32 row;
  u32 column;
};

// From the group (lane / 4), the thread in its group, and the element's number.
using Layout = std::function<Place(u32 group, u32 thread, u32 index)>;
using Values = std::vector<std::vector<int>>;

Values random_matrix(u32 rows, u32 columns, u32 seed) {
  std::mt19937 random(seed);
  Values matrix(rows, std::vector<int>(columns));
  for (auto& row : matrix) {
    for (int& value : row) value = static_cast<int>(random() % 15) - 7;
  }
  return matrix;
}

struct Format {
  u32 bits;
  u32 (*encode)(int);
};

constexpr Format kHalf{16, [](int value) { return engine::to_half(static_cast<float>(value)); }};
constexpr Format kBfloat{16, [](int value) { return engine::to_bfloat(static_cast<float>(value)); }};
constexpr Format kSingle{32, [](int value) { return std::bit_cast<u32>(static_cast<float>(value)); }};
constexpr Format kByte{8, [](int value) { return value & 0xFFU; }};
constexpr Format kWord{32, [](int value) { return static_cast<u32>(value); }};

// Four registers for each lane.
std::vector<u32> fragments(const Values& matrix, Format format, const Layout& layout) {
  std::vector<u32> words(128);
  for (u32 lane = 0; lane < 32; ++lane) {
    for (u32 index = 0; index < matrix.size() * matrix[0].size() / 32; ++index) {
      const auto [row, column] = layout(lane / 4, lane % 4, index);
      words[4 * lane + index * format.bits / 32] |= format.encode(matrix[row][column])
                                                    << (index * format.bits % 32);
    }
  }
  return words;
}

const Layout kSum = [](u32 g, u32 t, u32 i) { return Place{i < 2 ? g : g + 8, 2 * t + i % 2}; };
const Layout kHalfA = [](u32 g, u32 t, u32 i) {
  return Place{i % 4 < 2 ? g : g + 8, 2 * t + i % 2 + (i < 4 ? 0 : 8)};
};
const Layout kHalfB = [](u32 g, u32 t, u32 i) { return Place{2 * t + i % 2 + i / 2 * 8, g}; };
const Layout kSingleA = [](u32 g, u32 t, u32 i) { return Place{i % 2 == 0 ? g : g + 8, i < 2 ? t : t + 4}; };
const Layout kSingleB = [](u32 g, u32 t, u32 i) { return Place{t + 4 * i, g}; };
const Layout kByteA = [](u32 g, u32 t, u32 i) {
  return Place{i % 8 < 4 ? g : g + 8, 4 * t + i % 4 + (i < 8 ? 0 : 16)};
};
const Layout kByteB = [](u32 g, u32 t, u32 i) { return Place{4 * t + i % 4 + i / 4 * 16, g}; };

// `instruction` has A in %r0-3, B in %r4-7, C and D in %r8-11, and the metadata in %r12.
void expect_product(const std::string& instruction, const Values& a, const Values& b,
                    const std::vector<u32>& a_words, const std::vector<u32>& b_words, Format sum_format,
                    const std::vector<u32>& metadata = std::vector<u32>(32)) {
  Rig rig(
      R"(shl.b64 %d0, %t4, 2; add.u64 %d1, %a1, %d0; ld.v4.b32 {%r0,%r1,%r2,%r3}, [%d1]; add.u64 %d1, %a2, %d0;
             ld.v4.b32 {%r4,%r5,%r6,%r7}, [%d1]; add.u64 %d2, %a0, %d0; ld.v4.b32 {%r8,%r9,%r10,%r11}, [%d2];
             add.u64 %d1, %a3, %t4; ld.b32 %r12, [%d1];)" +
      instruction + "st.v4.b32 [%d2], {%r8,%r9,%r10,%r11};");
  Values sum = random_matrix(16, 8, 3);
  const u64 out = rig.upload(fragments(sum, sum_format, kSum));
  for (u32 row = 0; row < 16; ++row) {
    for (u32 column = 0; column < 8; ++column) {
      for (size_t inner = 0; inner < b.size(); ++inner) sum[row][column] += a[row][inner] * b[inner][column];
    }
  }
  ASSERT_EQ(rig.run(1, 32, {out, rig.upload(a_words), rig.upload(b_words), rig.upload(metadata)}),
            engine::LaunchState::Finished)
      << instruction;
  EXPECT_EQ(rig.download<u32>(out), fragments(sum, sum_format, kSum)) << instruction;
}

void expect_dense(const std::string& form, u32 k, Format format, const Layout& a_layout,
                  const Layout& b_layout, Format sum_format) {
  const Values a = random_matrix(16, k, 1);
  const Values b = random_matrix(k, 8, 2);
  const char* inputs = k * format.bits == 256 ? "{%r0,%r1,%r2,%r3}, {%r4,%r5}" : "{%r0,%r1}, {%r4}";
  expect_product(fmt::format("mma.sync.aligned.m16n8k{0}.row.col.{1} {2}, {3}, {2};", k, form,
                             "{%r8,%r9,%r10,%r11}", inputs),
                 a, b, fragments(a, format, a_layout), fragments(b, format, b_layout), sum_format);
}

TEST(Mma, MultipliesDenseFragments) {
  expect_dense("f32.f16.f16.f32", 16, kHalf, kHalfA, kHalfB, kSingle);
  expect_dense("f32.bf16.bf16.f32", 8, kBfloat, kHalfA, kHalfB, kSingle);
  expect_dense("f32.tf32.tf32.f32", 8, kSingle, kSingleA, kSingleB, kSingle);
  expect_dense("s32.s8.s8.s32", 32, kByte, kByteA, kByteB, kWord);
}

// With its middle warp away, a block takes the general form.
TEST(Mma, GivesTheSameBitsOnItsFastPath) {
  std::mt19937 random(5);
  std::vector<u32> words(size_t{96} * 12);
  for (u32& word : words) word = random() & 0xBFFFBFFF;
  for (const std::string_view type : {"f16", "bf16", "tf32"}) {
    const auto sums_without_warp = [&](u32 absent, engine::VectorUnit unit) {
      Rig rig(fmt::format(
          R"(shr.u32 %r20, %t, 5; setp.eq.u32 %p1, %r20, {1}; @%p1 ret; mad.wide.u32 %d1, %t, 48, %a1;
          ld.v4.b32 {{%r0,%r1,%r2,%r3}}, [%d1]; ld.v2.b32 {{%r4,%r5}}, [%d1+16]; ld.v4.b32 {2}, [%d1+32];
          mma.sync.aligned.m16n8k{3}.row.col.f32.{0}.{0}.f32 {2}, {{%r0,%r1,%r2,%r3}}, {{%r4,%r5}}, {2};
          setp.eq.u32 %p2, %r20, 2; mad.wide.u32 %d2, %t, 16, %a0; @%p2 st.v4.b32 [%d2], {2};)",
          type, absent, "{%r8,%r9,%r10,%r11}", type == "tf32" ? 8 : 16));
      rig.config.vectors = unit;
      const u64 out = rig.upload(std::vector<u32>(size_t{96} * 4));
      EXPECT_EQ(rig.run(1, 96, {out, rig.upload(words)}), engine::LaunchState::Finished);
      return rig.download<u32>(out);
    };
    const std::vector<u32> sums = sums_without_warp(1, engine::VectorUnit::Portable);
    EXPECT_NE(sums.back(), 0U);
    for (const engine::VectorUnit unit : vector_units()) EXPECT_EQ(sums_without_warp(0, unit), sums) << type;
  }
}

TEST(Mma, PlacesASparseMatrixByItsMetadata) {
  const Values stored = random_matrix(16, 16, 4);
  const Values b = random_matrix(32, 8, 5);
  Values a(16, std::vector<int>(32));
  std::vector<u32> metadata(32);
  for (u32 row = 0; row < 16; ++row) {
    for (u32 chunk = 0; chunk < 8; ++chunk) {
      const u32 first = (row + chunk) % 2;
      const u32 second = 2 + (row / 3 + chunk / 3) % 2;
      a[row][4 * chunk + first] = stored[row][size_t{2} * chunk];
      a[row][4 * chunk + second] = stored[row][2 * chunk + 1];
      // Selector 1: the third and fourth thread of each group.
      metadata[row % 8 * 4 + 2 + chunk / 4] |= (first | second << 2) << (row / 8 * 16 + chunk % 4 * 4);
    }
  }
  expect_product(
      "mma.sp::ordered_metadata.sync.aligned.m16n8k32.row.col.f32.f16.f16.f32 {%r8,%r9,%r10,%r11}, "
      "{%r0,%r1,%r2,%r3}, "
      "{%r4,%r5,%r6,%r7}, {%r8,%r9,%r10,%r11}, %r12, 1;",
      a, b, fragments(stored, kHalf, kHalfA), fragments(b, kHalf, kHalfB), kSingle, metadata);
}

TEST(Movmatrix, TransposesEachWarpsTile) {
  // Each half holds its own number.
  Rig rig(
      "mad.lo.u32 %r1, %t, 0x20002, 0x10000; movmatrix.sync.aligned.m8n8.trans.b16 %r1, %r1;"
      "add.u64 %d1, %a0, %t4; st.u32 [%d1], %r1;");
  const std::vector<u32> words = rig.words(64);
  for (u32 at = 0; at < 128; ++at)
    ASSERT_EQ(words[at / 2] >> at % 2 * 16 & 0xFFFF, at / 64 * 64 + at % 8 * 8 + at / 8 % 8) << at;
}

TEST(Stmatrix, WritesFourLanesWordsToEachRow) {
  Rig rig(R"(.shared .align 16 .b32 tile[32]; mov.u32 %r1, tile; and.b32 %r2, %t, 7; xor.b32 %r2, %r2, 7;
             mad.lo.u32 %r2, %r2, 16, %r1; stmatrix.sync.aligned.x1.m8n8.shared.b16 [%r2], {%t}; bar.sync 0;
             mad.lo.u32 %r1, %t, 4, %r1; ld.shared.u32 %r3, [%r1]; add.u64 %d1, %a0, %t4; st.u32 [%d1], %r3;)");
  const std::vector<u32> words = rig.words(32);
  for (u32 at = 0; at < 32; ++at) ASSERT_EQ(words[at], (7 - at / 4) * 4 + at % 4) << at;
}

TEST(Ldmatrix, ReadsRowsThatCpAsyncBrought) {
  for (const bool transposed : {false, true}) {
    // The last row is copied only in part, and lanes past the sixteenth give no address at all.
    Rig rig(fmt::format(
        R"(.shared .align 16 .b16 tile[128]; mov.u32 %r1, tile; mad.lo.u32 %r1, %t, 16, %r1; mad.wide.u32 %d1, %t, 16, %a1;
        setp.eq.u32 %p2, %t, 15; selp.u32 %r2, 4, 16, %p2; setp.lt.u32 %p1, %t, 16; @%p1 cp.async.cg.shared.global [%r1], [%d1], 16, %r2;
        cp.async.wait_all; ldmatrix.sync.aligned.x2{}.m8n8.shared.b16 {{%r3, %r4}}, [%r1];
        add.u64 %d2, %a0, %t8; st.v2.b32 [%d2], {{%r3, %r4}};)",
        transposed ? ".trans" : ""));
    std::vector<u16> source(122);
    std::iota(source.begin(), source.end(), 1);
    const u64 out = rig.upload(std::vector<u16>(128));
    ASSERT_EQ(rig.run(1, 32, {out, rig.upload(source)}), engine::LaunchState::Finished);
    source.resize(128);
    const auto halves = rig.download<u16>(out);
    for (u32 at = 0; at < 128; ++at) {
      const u32 across = at / 16;
      const u32 along = at / 4 % 4 * 2 + at % 2;
      ASSERT_EQ(halves[at], source[at / 2 % 2 * 64 + (transposed ? along * 8 + across : across * 8 + along)])
          << at;
    }
  }
}

}  // namespace
}  // namespace cuwhy::test
