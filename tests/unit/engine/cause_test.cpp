// The walk back from a fault.
#include <gmock/gmock.h>

#include <random>

#include "rig.h"

namespace cuwhy::test {
namespace {

using testing::HasSubstr;

// In all of these %a0 is the output, %a1 the table, %a2 the indices and %r0 the thread's number in the grid.
constexpr const char* kPreamble =
    "mov.u32 %r1, %ctaid.x; mov.u32 %r2, %ntid.x; mad.lo.u32 %r0, %r1, %r2, %t; mad.wide.u32 %d0, %r0, 4, "
    "%a0;";

struct Generated {
  std::string code;
  bool wide_indices;
};

// Leaves an index in %r3 by one of several routes, and then uses it in one of several ways.
Generated random_kernel(std::mt19937& random, u32 threads, u32 width) {
  const bool wide = random() % 2 == 0;
  std::string code = kPreamble;
  code += wide ? "mad.wide.u32 %d1, %r0, 8, %a2; ld.u64 %d2, [%d1]; cvt.u32.u64 %r3, %d2;"
               : "mad.wide.u32 %d1, %r0, 4, %a2; ld.u32 %r3, [%d1];";
  const u32 route = random() % 3;
  if (route == 1) {
    code += fmt::format(
        ".shared .u32 tile[{}]; mov.u32 %r4, tile; mad.lo.u32 %r5, %t, 4, %r4; st.shared.u32 [%r5], %r3; "
        "bar.sync 0;"
        "sub.u32 %r5, {}, %t; mad.lo.u32 %r5, %r5, 4, %r4; ld.shared.u32 %r3, [%r5];",
        threads, threads - 1);
  }
  if (route == 2) code += fmt::format("shfl.sync.bfly.b32 %r3, %r3, {}, 31, -1;", random() % 32);
  const std::string row = fmt::format("mad.wide.s32 %d3, %r3, {}, %a1;", 4 * width);
  const std::array uses = {
      row + "ld.u32 %r6, [%d3]; st.u32 [%d0], %r6;",
      row + fmt::format("st.u32 [%d3+{}], %r0;", 4 * (width - 1)),
      row + "red.add.u32 [%d3], 1;",
      // The index is only the last turn of a loop.
      fmt::format(
          "mov.u32 %r6, 0; mov.u32 %r7, 0; TOP: setp.gt.u32 %p1, %r6, %r3; @%p1 bra END; mad.wide.u32 %d3, "
          "%r6, {}, %a1;"
          "ld.u32 %r8, [%d3]; add.u32 %r7, %r7, %r8; add.u32 %r6, %r6, 1; bra TOP; END: st.u32 [%d0], %r7;",
          4 * width),
  };
  return {code + uses[random() % uses.size()], wide};
}

TEST(BackwardSlice, FindsAPlantedIndex) {
  std::mt19937 random(11);
  for (int round = 0; round < 200; ++round) {
    const u32 threads = 32 * (1 + random() % 4);
    const u32 blocks = 1 + random() % 4;
    const u32 rows = 2 + random() % 40;
    const u32 width = 1 + random() % 8;
    const Generated kernel = random_kernel(random, threads, width);
    Rig rig(kernel.code);
    std::vector<i64> indices(size_t{threads} * blocks);
    for (i64& index : indices) index = static_cast<i64>(random() % rows);
    const auto run = [&] {
      const u64 list = kernel.wide_indices ? rig.upload(indices)
                                           : rig.upload(std::vector<i32>(indices.begin(), indices.end()));
      return rig.run(blocks, threads,
                     {rig.upload(std::vector<u32>(indices.size())),
                      rig.upload(std::vector<u32>(size_t{rows} * width)), list});
    };
    ASSERT_EQ(run(), engine::LaunchState::Finished) << kernel.code;

    const size_t place = random() % indices.size();
    indices[place] = std::array<i64, 4>{rows, rows + 200, -1, 1 << 30}[random() % 4];
    ASSERT_EQ(run(), engine::LaunchState::Faulted) << kernel.code;
    const Finding finding = rig.finding();
    ASSERT_EQ(finding.causes.size(), 2) << kernel.code;
    // A loop that includes its bound, where that is the table's length, looks like a `<=` for a `<`.
    const bool is_inclusive =
        kernel.code.find("TOP") != std::string::npos && indices[place] == rows && width == 1;
    EXPECT_EQ(finding.causes[is_inclusive ? 0 : 1].id, CauseId::KernelBug) << kernel.code;
    const Cause& cause = finding.causes[is_inclusive ? 1 : 0];
    ASSERT_EQ(cause.id, CauseId::IndexOutOfRange) << cause.message << '\n' << kernel.code;
    EXPECT_EQ(cause.confidence, is_inclusive ? Confidence::Possible : Confidence::Likely);
    EXPECT_EQ(cause.evidence.at(0).tensor, "argument_3");
    EXPECT_THAT(cause.evidence[0].index, testing::ElementsAre(place));
    EXPECT_EQ(cause.evidence[0].value, std::to_string(indices[place]));
    EXPECT_THAT(cause.message,
                testing::EndsWith(indices[place] < 0 ? "down to 0" : fmt::format("up to {}", rows - 1)));
  }
}

// One block of eight threads, with a table of 100 words.
Finding finding_of(const std::string& code, const std::vector<i32>& list, u64 number = 0) {
  Rig rig(kPreamble + ("add.u64 %d1, %a2, %t4; ld.u32 %r3, [%d1];" + code));
  rig.run(1, 8,
          {rig.upload(std::vector<u32>(8)), rig.upload(std::vector<u32>(100)), rig.upload(list), number});
  return rig.finding();
}

constexpr const char* kStoreAtR4 = "mad.wide.s32 %d3, %r4, 4, %a1; st.u32 [%d3], 1;";

TEST(BackwardSlice, DoesNotBlameValuesThatAreInnocent) {
  const std::vector<i32> ones(8, 1);
  // A flag that only enables the access, and a small index beside a large offset.
  for (const char* code :
       {"setp.eq.u32 %p1, %r3, 0; @%p1 ret; add.u32 %r4, %t, 95;", "add.u32 %r4, %r3, 500;"}) {
    const Finding finding = finding_of(std::string(code) + kStoreAtR4, ones);
    ASSERT_EQ(finding.causes.size(), 1);
    EXPECT_EQ(finding.causes[0].id, CauseId::KernelBug) << code;
    EXPECT_NE(finding.causes[0].confidence, Confidence::Proved);
  }
}

TEST(BackwardSlice, BlamesALoopsBoundAndNotItsStart) {
  const std::string rows = "ld.u32 %r5, [%d1+4]; mov.u32 %r4, %r3; TOP: setp.ge.s32 %p1, %r4, %r5; @%p1 ret;";
  for (const i32 start : {70, 100}) {
    const Finding finding = finding_of(rows + kStoreAtR4 + "add.u32 %r4, %r4, 1; bra TOP;",
                                       {0, 10, 20, 30, 40, 50, 60, start, 105});
    ASSERT_EQ(finding.causes.size(), 2);
    EXPECT_EQ(finding.causes[0].message,
              "argument_3[8] is 105, but the access stays in bounds only up to 100");
  }
}

TEST(BackwardSlice, BlamesTheFirstOfTwoEqualBadValuesInOneThread) {
  const std::string twice = "mov.u32 %r5, 0; TOP: ld.u32 %r4, [%d1];";
  std::vector<i32> list(16);
  list[2] = list[10] = 100;
  const Finding finding =
      finding_of(twice + kStoreAtR4 +
                     "add.u64 %d1, %d1, 32; add.u32 %r5, %r5, 1; setp.lt.u32 %p1, %r5, 2; @%p1 bra TOP;",
                 list);
  EXPECT_EQ(finding.causes.at(0).message,
            "argument_3[2] is 100, but the access stays in bounds only up to 99");
}

TEST(BackwardSlice, ListsSeveralSuspectsAsPossible) {
  const Finding finding = finding_of(std::string("ld.u32 %r5, [%d1+32]; add.u32 %r4, %r3, %r5;") + kStoreAtR4,
                                     std::vector<i32>(16, 60));
  ASSERT_EQ(finding.causes.size(), 3);
  for (const Cause& cause : finding.causes) EXPECT_EQ(cause.confidence, Confidence::Possible);
}

TEST(BackwardSlice, BlamesAWrapOnlyIfWideArithmeticHelps) {
  const std::vector<i32> list(8, 50000);
  const Finding wrapped =
      finding_of(std::string("mul.lo.s32 %r4, %r3, 50000; div.s32 %r4, %r4, 30000000;") + kStoreAtR4, list);
  EXPECT_EQ(wrapped.causes.at(0).id, CauseId::Int32Overflow);
  EXPECT_THAT(wrapped.causes[0].message,
              HasSubstr("50000 * 50000 gave -1794967296 where 2500000000 is exact"));
  const std::string in_floats =
      "mul.lo.s32 %r4, %r3, 50000; cvt.rn.f32.s32 %r4, %r4; div.rn.f32 %r4, %r4, 3e7; cvt.rmi.s32.f32 %r4, "
      "%r4;";
  EXPECT_EQ(finding_of(in_floats + kStoreAtR4, list).causes.at(0).id, CauseId::Int32Overflow);
  const Finding hashed = finding_of(
      std::string("mul.lo.s32 %r4, %r3, 0x9E3779B1; rem.u32 %r4, %r4, 100; add.u32 %r4, %r4, 100;") +
          kStoreAtR4,
      list);
  EXPECT_EQ(hashed.causes.at(0).id, CauseId::KernelBug);
}

TEST(BackwardSlice, FollowsABranchThatChoseTheIndex) {
  const Finding finding =
      finding_of(std::string("mov.u32 %r4, -1; setp.gt.u32 %p1, %r3, 9; @!%p1 mov.u32 %r4, 0;") + kStoreAtR4,
                 {0, 1, 2, 77, 4, 5, 6, 7});
  EXPECT_EQ(finding.causes.at(0).evidence.at(0).value, "77");
  EXPECT_EQ(finding.causes[0].confidence, Confidence::Likely);
}

// Searches the 64-bit table %a1 for a key from %a2, and stores at the row before the one that it found.
Finding look_up(const std::string& load_key, i64 key, const std::vector<i64>& table) {
  Rig rig(load_key +
          "mov.u32 %r4, 0; TOP: mad.wide.u32 %d3, %r4, 8, %a1; ld.u64 %d4, [%d3]; add.u32 %r4, %r4, 1;"
          "setp.eq.u64 %p1, %d4, %d2; @%p1 bra END; setp.ne.u64 %p2, %d4, 0; @%p2 bra TOP; mov.u32 %r4, 0;"
          "END: mad.wide.s32 %d5, %r4, 4, %a0; st.u32 [%d5+-4], 1;");
  EXPECT_EQ(rig.run(1, 1, {rig.upload(std::vector<u32>(8)), rig.upload(table), rig.upload(std::vector{key})}),
            engine::LaunchState::Faulted);
  return rig.finding();
}

TEST(BackwardSlice, BlamesACutKeyOnlyIfTheTableHoldsTheWholeOne) {
  constexpr i64 kKey = (i64{3} << 32) + 7;
  const auto blames_cut = [](const Finding& finding) {
    return finding.causes.at(0).id == CauseId::Int32Overflow;
  };
  for (const char* cut :
       {"ld.u32 %r2, [%a2]; cvt.s64.s32 %d2, %r2;", "ld.u64 %d1, [%a2]; and.b64 %d2, %d1, 0xffffffff;",
        "ld.u64 %d1, [%a2]; shl.b64 %d1, %d1, 32; shr.s64 %d2, %d1, 32;"}) {
    EXPECT_TRUE(blames_cut(look_up(cut, kKey, {5, kKey, 0}))) << cut;
    EXPECT_FALSE(blames_cut(look_up(cut, kKey, {5, kKey + (i64{1} << 32), 0}))) << cut;
  }
  // A key that is simply missing, beside one with the same low half.
  EXPECT_FALSE(blames_cut(look_up("ld.u64 %d2, [%a2];", 7, {5, kKey, 0})));
}

TEST(BackwardSlice, PinsAFarJumpOnItsBasePointer) {
  for (const u64 ranges : {u64{1}, u64{5000}, -u64{1}}) {
    const Finding finding =
        finding_of("add.u64 %d3, %a1, %a3; st.u32 [%d3], 1;", std::vector<i32>(8), ranges << 40);
    EXPECT_EQ(finding.code, Code::OutOfBounds);
    EXPECT_EQ(finding.access->allocation_size, 400);
    EXPECT_EQ(finding.access->offset, static_cast<i64>(ranges << 40));
  }
}

TEST(BackwardSlice, UndoesWhatItsTrialsStoredThroughFragments) {
  Rig rig(
      "ld.u32 %r1, [%a2]; mad.wide.u32 %d1, %r1, 1024, %a0; mov.b32 %r2, 7;"
      "wmma.store.d.sync.aligned.row.m16n16k16.f32 [%d1], {%r2, %r2, %r2, %r2, %r2, %r2, %r2, %r2}, 16;"
      "mad.wide.u32 %d2, %r1, 4, %a1; st.u32 [%d2], 1;");
  const u64 tiles = rig.upload(std::vector<u32>(size_t{3} * 256));
  rig.run(1, 32, {tiles, rig.upload(std::vector<u32>(2)), rig.upload(std::vector<u32>{2})});
  const std::vector<u32> as_left = rig.download<u32>(tiles);
  EXPECT_EQ(rig.finding().causes.at(0).evidence.at(0).value, "2");
  EXPECT_TRUE(rig.download<u32>(tiles) == as_left);
}

TEST(BackwardSlice, SaysSoWhenTheSecondRunDiffers) {
  const Finding finding =
      finding_of(std::string("atom.add.u32 %r4, [%a0], 30;") + kStoreAtR4, std::vector<i32>(8));
  EXPECT_TRUE(finding.causes.empty());
  EXPECT_THAT(finding.notes, testing::Contains(HasSubstr("no cause is given")));
}

}  // namespace
}  // namespace cuwhy::test
