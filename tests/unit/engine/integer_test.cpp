// Expected values follow the PTX ISA's description of each instruction.
#include <gtest/gtest.h>

#include "rig.h"

namespace cuwhy::test {
namespace {

constexpr u64 kAll = ~u64{0};
constexpr u64 kTop = u64{1} << 63;

TEST(Integer, SumsWrapOrSaturate) {
  expect_edges({
      {"rrr", "add.s32 %D, %A, %B", {0x7FFFFFFF, 1}, 0x80000000},
      {"rrr", "add.sat.s32 %D, %A, %B", {0x7FFFFFFF, 1}, 0x7FFFFFFF},
      {"rrr", "sub.sat.s32 %D, %A, %B", {0x80000000, 1}, 0x80000000},
      {"hhh", "add.s16 %D, %A, %B", {0xFFFF, 2}, 1},
      {"rr", "abs.s32 %D, %A", {0x80000000}, 0x80000000},
      {"hh", "abs.s16 %D, %A", {0xFFFB}, 5},
      {"dd", "neg.s64 %D, %A", {1}, kAll},
      {"rrrr", "sad.s32 %D, %A, %B, %C", {0xFFFFFFFE, 3, 10}, 15},
      {"hhh", "min.s16 %D, %A, %B", {0x8000, 1}, 0x8000},
      {"ddd", "max.u64 %D, %A, %B", {kTop, 1}, kTop},
  });
}

TEST(Integer, ProductsKeepTheHalfThatIsAskedFor) {
  expect_edges({
      {"rrr", "mul.hi.u32 %D, %A, %B", {0xFFFFFFFF, 0xFFFFFFFF}, 0xFFFFFFFE},
      {"rrr", "mul.hi.s32 %D, %A, %B", {0xFFFFFFFF, 2}, 0xFFFFFFFF},
      {"ddd", "mul.hi.s64 %D, %A, %B", {kTop, 2}, kAll},
      {"ddd", "mul.hi.u64 %D, %A, %B", {kAll, kAll}, kAll - 1},
      {"drr", "mul.wide.s32 %D, %A, %B", {0x80000000, 0x80000000}, u64{1} << 62},
      {"rhh", "mul.wide.u16 %D, %A, %B", {0xFFFF, 0xFFFF}, 0xFFFE0001},
      {"rhh", "mul.wide.s16 %D, %A, %B", {0xFFFF, 2}, 0xFFFFFFFE},
      {"drrd", "mad.wide.u32 %D, %A, %B, %C", {0xFFFFFFFF, 2, 3}, 0x200000001},
      {"rrr", "mul24.lo.s32 %D, %A, %B", {0x12FFFFFF, 5}, 0xFFFFFFFB},
      {"rrr", "mul24.hi.u32 %D, %A, %B", {0xFFFFFF, 0x10000}, 0xFFFFFF},
      {"rrrr", "mad24.lo.u32 %D, %A, %B, %C", {0x1000002, 3, 4}, 10},
      {"rrrr", "dp4a.s32.s32 %D, %A, %B, %C", {0xFF020304, 0x02020202, 1}, 17},
      {"rrrr", "dp4a.u32.u32 %D, %A, %B, %C", {0xFF000000, 0xFF000000, 0}, 65025},
      {"rrrr", "dp2a.hi.s32.s32 %D, %A, %B, %C", {0xFFFF0003, 0x05070000, 0}, 16},
  });
}

TEST(Integer, VideoInstructionsKeepTheirElementsApart) {
  expect_edges({
      {"rrrr", "vadd2.u32.u32.u32 %D, %A, %B, %C", {0x0001FFFF, 0x00010002}, 0x00020001},
      {"rrrr", "vadd4.u32.u32.u32.sat %D, %A, %B, %C", {0x01FF, 0x0102}, 0x02FF},
      {"rrrr", "vsub2.s32.s32.s32.sat %D, %A, %B, %C", {0x00018000, 0x00020001}, 0xFFFF8000},
      {"rrrr", "vsub4.u32.u32.u32 %D, %A, %B, %C", {0x0500, 0x0101}, 0x04FF},
      {"rrrr", "vavrg2.s32.s32.s32 %D, %A, %B, %C", {0x0001FFFF, 0x0002FFFE}, 0x0002FFFE},
      {"rrrr", "vavrg4.u32.u32.u32 %D, %A, %B, %C", {0xFF01, 0xFF02}, 0xFF02},
      {"rrrr", "vabsdiff2.u32.u32.u32 %D, %A, %B, %C", {0x00050001, 0x0002FFFF}, 0x0003FFFE},
      {"rrrr", "vabsdiff4.u32.u32.u32.add %D, %A, %B, %C", {0x0501, 0x0209, 100}, 111},
      {"rrrr", "vmin2.s32.s32.s32 %D, %A, %B, %C", {0x00018000, 0x00020001}, 0x00018000},
      {"rrrr", "vmin4.u32.u32.u32 %D, %A, %B, %C", {0x0180, 0x0201}, 0x0101},
      {"rrrr", "vmax2.u32.u32.u32 %D, %A, %B, %C", {0x00018000, 0x00020001}, 0x00028000},
      {"rrrr", "vmax4.s32.s32.s32 %D, %A, %B, %C", {0x0180, 0x0201}, 0x0201},
      {"rrrr", "vset2.s32.s32.lt %D, %A, %B, %C", {0x00018000, 0x00010001}, 0x00000001},
      {"rrrr", "vset4.u32.u32.eq %D, %A, %B, %C", {0x0180, 0x0101}, 0x01010100},
  });
}

TEST(Integer, DivisionNeverTraps) {
  expect_edges({
      {"rrr", "div.s32 %D, %A, %B", {0xFFFFFFF9, 2}, 0xFFFFFFFD},
      {"rrr", "rem.s32 %D, %A, %B", {0xFFFFFFF9, 2}, 0xFFFFFFFF},
      {"rrr", "div.s32 %D, %A, %B", {0x80000000, 0xFFFFFFFF}, 0x80000000},
      {"ddd", "div.s64 %D, %A, %B", {kTop, kAll}, kTop},
      {"ddd", "rem.s64 %D, %A, %B", {kTop, kAll}, 0},
      {"rrr", "div.u32 %D, %A, %B", {0xFFFFFFFF, 1}, 0xFFFFFFFF},
      {"rrr", "div.u32 %D, %A, %B", {0xFFFFFFFE, 0xFFFFFFFF}, 0},
      {"rrr", "div.u32 %D, %A, %B", {0xFFFFFFFF, 2}, 0x7FFFFFFF},
      {"rrr", "div.u32 %D, %A, %B", {7, 0}, 0xFFFFFFFF},
      {"hhh", "div.s16 %D, %A, %B", {0x8000, 0xFFFF}, 0x8000},
  });
}

TEST(Integer, CarriesChain) {
  expect_edges({
      {"rrr", "add.cc.u32 %r3, %A, %B; addc.u32 %D, 5, 0", {0xFFFFFFFF, 1}, 6},
      {"rrr", "add.cc.u32 %r3, %A, %B; addc.cc.u32 %r3, %A, 0; addc.u32 %D, 0, 0", {0xFFFFFFFF, 1}, 1},
      {"rrr", "sub.cc.u32 %r3, %A, %B; subc.u32 %D, 5, 0", {0, 1}, 4},
      {"rrr", "sub.cc.u32 %A, %A, %B; subc.u32 %D, %A, 0", {1, 1}, 0},
      {"rrrr",
       "mad.lo.cc.u32 %r3, %A, %B, %C; madc.hi.u32 %D, %A, %B, 0",
       {0xFFFFFFFF, 0xFFFFFFFF, 0xFFFFFFFF},
       0xFFFFFFFF},
  });
}

TEST(Bits, ShiftsClampLargeCounts) {
  expect_edges({
      {"rrr", "shl.b32 %D, %A, %B", {1, 40}, 0},
      {"ddr", "shl.b64 %D, %A, %B", {1, 64}, 0},
      {"hhr", "shl.b16 %D, %A, %B", {1, 16}, 0},
      {"rrr", "shr.s32 %D, %A, %B", {0x80000000, 99}, 0xFFFFFFFF},
      {"ddr", "shr.s64 %D, %A, %B", {kTop, 62}, kAll - 1},
      {"hhr", "shr.u16 %D, %A, %B", {0x8000, 15}, 1},
      {"hhr", "shr.s16 %D, %A, %B", {0x8000, 20}, 0xFFFF},
      {"rrrr", "shf.l.wrap.b32 %D, %A, %B, %C", {0x80000000, 1, 33}, 3},
      {"rrrr", "shf.l.wrap.b32 %D, %A, %B, %C", {7, 9, 32}, 9},
      {"rrrr", "shf.l.clamp.b32 %D, %A, %B, %C", {7, 9, 40}, 7},
      {"rrrr", "shf.r.wrap.b32 %D, %A, %B, %C", {2, 1, 1}, 0x80000001},
  });
}

TEST(Bits, FieldsEndAtTheTopBit) {
  expect_edges({
      {"rrrr", "bfe.u32 %D, %A, %B, %C", {0xABCD1234, 24, 16}, 0xAB},
      {"rrrr", "bfe.s32 %D, %A, %B, %C", {0xABCD1234, 24, 16}, 0xFFFFFFAB},
      {"rrrr", "bfe.s32 %D, %A, %B, %C", {0x80, 4, 4}, 0xFFFFFFF8},
      {"rrrr", "bfe.s32 %D, %A, %B, %C", {0xFFFFFFFF, 4, 0}, 0},
      {"rrrr", "bfe.s32 %D, %A, %B, %C", {0x80000000, 40, 1}, 0xFFFFFFFF},
      {"rrrr", "bfe.u32 %D, %A, %B, %C", {0xF0, 0x104, 0x104}, 0xF},
      {"rrr", "bfi.b32 %D, %A, %B, 28, 8", {0xAB, 0x01234567}, 0xB1234567},
      {"ddd", "bfi.b64 %D, %A, %B, 32, 32", {0xFFFFFFFFF, 1}, 0xFFFFFFFF00000001},
      {"rrr", "bmsk.clamp.b32 %D, %A, %B", {30, 40}, 0xC0000000},
      {"rrr", "szext.wrap.s32 %D, %A, %B", {0x8, 36}, 0xFFFFFFF8},
  });
}

TEST(Bits, CountsAndSearches) {
  expect_edges({
      {"rr", "clz.b32 %D, %A", {0}, 32},
      {"rd", "clz.b64 %D, %A", {1}, 63},
      {"rd", "popc.b64 %D, %A", {kAll}, 64},
      {"rr", "brev.b32 %D, %A", {3}, 0xC0000000},
      {"rr", "bfind.u32 %D, %A", {0}, 0xFFFFFFFF},
      {"rr", "bfind.s32 %D, %A", {0xFFFFFFF0}, 3},
      {"rr", "bfind.shiftamt.u32 %D, %A", {0x10}, 27},
      {"rrrr", "fns.b32 %D, %A, %B, %C", {0xAAAAAAAA, 2, 0xFFFFFFFF}, 1},
      {"rrrr", "lop3.b32 %D, %A, %B, %C, 0x1A", {0xF0, 0xCC, 0xAA}, 0x1A},
      {"rrrr", "prmt.b32 %D, %A, %B, %C", {0x33221180, 0x77665544, 0x8740}, 0xFF774480},
      {"rrrr", "prmt.b32.b4e %D, %A, %B, %C", {0x33221100, 0x77665544, 0}, 0x55667700},
      {"rrr", "or.b32 %r3, %A, %B; cnot.b32 %D, %r3", {0, 4}, 0},
      {"ppp", "xor.pred %p1, %A, %B; not.pred %D, %p1", {1, 1}, 1},
  });
}

TEST(Conversion, IntegersExtendByTheSourcesSign) {
  expect_edges({
      {"dr", "cvt.u64.s32 %D, %A", {0xFFFFFFFF}, kAll},
      {"dr", "cvt.s64.u32 %D, %A", {0xFFFFFFFF}, 0xFFFFFFFF},
      {"rr", "cvt.s32.s8 %D, %A", {0x1280}, 0xFFFFFF80},
      {"dd", "cvt.s64.s8 %D, %A", {0x1280}, kAll - 0x7F},
      {"rr", "cvt.s8.s32 %D, %A", {0x1FF}, 0xFFFFFFFF},
      {"rr", "cvt.sat.u8.s32 %D, %A", {0xFFFFFFFF}, 0},
      {"rd", "cvt.sat.s32.u64 %D, %A", {kAll}, 0x7FFFFFFF},
      {"rrrr", "cvt.pack.sat.s8.s32.b32 %D, %A, %B, %C", {300, 0xFFFFFE00, 0x1234}, 0x12347F80},
      {"rhh", "mov.b32 %D, {%A, %B}", {0x1111, 0x2222}, 0x22221111},
      {"hd", "mov.b64 {_, _, %D, _}, %A", {0x4444333322221111}, 0x3333},
  });
}

TEST(Comparison, IntegersCompareByTheirType) {
  expect_edges({
      {"prr", "setp.lt.s32 %D, %A, %B", {0xFFFFFFFF, 0}, 1},
      {"prr", "setp.lo.u32 %D, %A, %B", {0xFFFFFFFF, 0}, 0},
      {"pdd", "setp.hs.u64 %D, %A, %B", {kTop, kTop}, 1},
      {"phh", "add.s16 %A, %A, 1; setp.eq.s16 %D, %A, %B", {0xFFFF, 0}, 1},
      {"prrp", "setp.gt.and.s32 %p1|%D, %A, %B, !%C", {1, 2, 0}, 1},
      {"rrr", "set.ne.f32.s32 %D, %A, %B", {1, 2}, 0x3F800000},
      {"rrrr", "slct.u32.s32 %D, %A, %B, %C", {1, 2, 0xFFFFFFFF}, 2},
  });
}

}  // namespace
}  // namespace cuwhy::test
