// Accesses, atomics, variables, and reads past the end whose values are or are not used.
#include <gmock/gmock.h>

#include <random>

#include <numeric>
#include "virtual_gpu/checks/kernel_faults.h"

#include "rig.h"

namespace cuwhy::test {
namespace {

using engine::LaunchState;
using testing::HasSubstr;

TEST(Loads, ExtendAsTheirTypeSays) {
  expect_edges({
      {"dr", "ld.s8 %D, [%d2+1]", {0x8000}, ~u64{0x7F}},
      {"dr", "ld.u32 %D, [%d2]", {0xFFFFFFFF}, 0xFFFFFFFF},
      {"rr", "ld.global.nc.L1::no_allocate.s16 %D, [%d2]", {0x8000}, 0xFFFF8000},
      {"hr", "ld.v4.u8 {%h1, _, %D, %h2}, [%d2]", {0x44332211}, 0x33},
      {"ddd", "ld.relaxed.gpu.u64 %D, [%d2+8]", {1, 2}, 2},
      {"rr", "ldu.global.u32 %D, [%a1]", {7}, 7},
  });
}

TEST(Loads, AreUnmovedByHintsAndFences) {
  expect_edges({
      {"rr", "prefetch.global.L2 [%d2]; prefetchu.L1 [%d2]; ld.u32 %D, [%d2]", {7}, 7},
      {"rr", "fence.sc.gpu; membar.gl; nanosleep.u32 1; griddepcontrol.wait; ld.u32 %D, [%d2]", {7}, 7},
      {"rr",
       "createpolicy.fractional.L2::evict_last.b64 %d5; ld.global.L2::cache_hint.u32 %D, [%d2], %d5",
       {7},
       7},
  });
}

TEST(Loads, TellTheirSpaceByAGenericAddress) {
  expect_edges({
      {"pr", ".shared .u32 cell; cvta.shared.u64 %d5, cell; isspacep.shared %D, %d5", {}, 1},
      {"pr", ".local .u32 own; cvta.local.u64 %d5, own; isspacep.global %D, %d5", {}, 0},
      {"pr", "isspacep.global %D, %d2", {}, 1},
  });
}

// The cell's value after one atomic on `old`.
u64 updated(const std::string& operation, u64 old, const std::string& operand, int width = 32) {
  // ptxas takes halves only from registers.
  Rig rig(
      fmt::format(".reg .b{0} %B; mov.b{0} %B, {1}; red.global.{2} [%a0], %B;", width, operand, operation));
  const u64 cell = rig.upload(std::vector{old});
  EXPECT_EQ(rig.run(1, 1, {cell}), LaunchState::Finished) << operation;
  return rig.download<u64>(cell)[0];
}

TEST(Loads, AndStoresOfFourWordsMoveAlikeOnEveryVectorUnit) {
  std::vector<u32> words(size_t{4} * 64);
  std::iota(words.begin(), words.end(), 0x7F800001);  // As floats, signalling NaNs.
  std::vector<u32> expected(words.size());
  for (size_t index = 0; index < words.size(); ++index)
    expected[index] = words[index ^ 3] + (index % 4 == 0 ? index / 4 : 0);
  for (const engine::VectorUnit unit : vector_units()) {
    Rig rig(R"(mad.wide.u32 %d1, %t, 16, %a0; ld.v4.u32 {%r1, %r2, %r3, %r4}, [%d1];
               add.u32 %r4, %r4, %t; st.v4.u32 [%d1], {%r4, %r3, %r2, %r1};)");
    rig.config.vectors = unit;
    const u64 data = rig.upload(words);
    ASSERT_EQ(rig.run(1, 64, {data}), engine::LaunchState::Finished);
    EXPECT_EQ(rig.download<u32>(data), expected);
  }
}

// Each thread has an offset and a flag. If that is set, it copies the word at its offset.
TEST(Loads, AndStoresThroughATableHeedExactlyTheActiveLanes) {
  constexpr u32 kThreads = 96;
  constexpr u32 kWild = 1 << 30;
  std::vector<u32> words(size_t{2} * kThreads);
  std::iota(words.begin(), words.end(), 1);
  std::mt19937 random(1);
  for (const engine::VectorUnit unit : vector_units()) {
    Rig rig(R"(add.u64 %d1, %a0, %t8; ld.v2.u32 {%r1, %r2}, [%d1]; cvt.u64.u32 %d2, %r1;
               add.u64 %d3, %a1, %d2; add.u64 %d4, %a2, %d2; setp.ne.u32 %p1, %r2, 0;
               @%p1 ld.u32 %r3, [%d3]; @%p1 add.u32 %r3, %r3, %t; @%p1 st.u32 [%d4], %r3;)");
    rig.config.vectors = unit;
    const u64 source = rig.upload(words);
    for (u32 round = 0; round < 120; ++round) {
      const u32 one_idle_in = std::array{1000, 16, 2}[round % 3];
      std::vector<std::array<u32, 2>> table(kThreads);
      std::vector<u32> expected(words.size());
      for (u32 thread = 0; thread < kThreads; ++thread) {
        // The warps' words lie in rows, but for one thread's.
        const u32 word = thread == round ? words.size() - 1 : thread + thread / 32 * 3;
        const bool active = random() % one_idle_in != 0;
        table[thread] = {active ? 4 * word : kWild + 1, active ? 1U : 0U};
        if (active) expected[word] = words[word] + thread;
      }
      const u64 target = rig.upload(std::vector<u32>(words.size()));
      ASSERT_EQ(rig.run(1, kThreads, {rig.upload(table), source, target}), LaunchState::Finished);
      ASSERT_EQ(rig.download<u32>(target), expected) << round;

      table[round % kThreads] = {round % 2 == 0 ? kWild : 2, 1};
      ASSERT_EQ(rig.run(1, kThreads, {rig.upload(table), source, target}), LaunchState::Faulted) << round;
      EXPECT_EQ(rig.launch->fault()->thread, round % kThreads);
    }
  }
}

TEST(Atomics, FollowTheirDefinitions) {
  EXPECT_EQ(updated("inc.u32", 5, "5"), 0);
  EXPECT_EQ(updated("dec.u32", 0, "5"), 5);
  EXPECT_EQ(updated("dec.u32", 9, "5"), 5);
  EXPECT_EQ(updated("min.s32", 1, "-1"), 0xFFFFFFFF);
  EXPECT_EQ(updated("min.u32", 1, "-1"), 1);
  EXPECT_EQ(updated("add.f32", 1, "0f00000001"), 0);
  EXPECT_EQ(updated("add.f64", bits(1.5), "0d3FF0000000000000", 64), bits(2.5));
  EXPECT_EQ(updated("add.noftz.f16", 0x12343C00, "0x3C00", 16), 0x12344000);
  EXPECT_EQ(updated("add.noftz.bf16x2", 0x3F803F80, "0xBF803F80"), 0x4000);
}

TEST(Atomics, LoseNoUpdateBetweenWorkers) {
  Rig rig("atom.add.u32 %r1, [%a0], 1; red.add.f32 [%a0+4], 0f3F800000;");
  const u64 cells = rig.upload(std::vector<u32>(2));
  ASSERT_EQ(rig.run(2000, 100, {cells}), LaunchState::Finished);
  EXPECT_THAT(rig.download<u32>(cells), testing::ElementsAre(200000, bits(200000.0F)));
}

TEST(Atomics, MaySwapTheWordAroundTheLastBytesIfTheyChangeNothingOutside) {
  Rig rig(
      "cvt.u32.u64 %r9, %a1; ld.u32 %r1, [%a0+4];"
      "TOP: mov.u32 %r2, %r1; add.u32 %r3, %r2, %r9; atom.cas.b32 %r1, [%a0+4], %r2, %r3; setp.ne.u32 %p1, "
      "%r1, %r2; @%p1 bra TOP;");
  const u64 halves = rig.upload(std::vector<u16>(3));
  ASSERT_EQ(rig.run(1, 40, {halves, 1}), LaunchState::Finished);
  EXPECT_EQ(rig.download<u16>(halves)[2], 40);
  rig.run(1, 1, {halves, 1 << 16});
  EXPECT_EQ(rig.finding().access->kind, "atomic");
}

TEST(Variables, HoldTheirInitializersAndEachOthersAddresses) {
  Rig rig(
      "ld.const.u64 %d1, [pointer]; ld.u32 %r1, [%d1]; ld.global.f32 %r2, [real]; add.u32 %r1, %r1, %r2; "
      "st.u32 [%a0], %r1;",
      ".global .u32 table[3] = {1, 020, 0x30}; .const .u64 pointer = generic(table)+4; .global .f32 real = "
      "1.0;");
  EXPECT_EQ(rig.words(1)[0], 0x3F800010);
}

TEST(Printf, FormatsOnlyWhatIsSafe) {
  std::string format;
  for (const char letter : std::string("%5.1f|%-3d|%llx|%n|%%")) format += fmt::format("{},", int{letter});
  Rig rig(
      R"(.local .align 8 .b8 values[24]; st.local.f64 [values], 2.26; st.local.u32 [values+8], -4; st.local.u64 [values+16], 0xABCDEF012;
             .param .b64 text; .param .b64 list; .param .b32 used; mov.u64 %d1, format; st.param.b64 [text], %d1;
             mov.u64 %d1, values; st.param.b64 [list], %d1; call (used), vprintf, (text, list);)",
      ".global .b8 format[] = {" + format + "0};");
  ASSERT_EQ(rig.run(1, 1, {}), LaunchState::Finished);
  EXPECT_EQ(rig.printed, "  2.3|-4 |abcdef012|%n|%");
}

// Threads 10 and 11 read past ten words into %r1; %p1 says that a thread is not one of them.
constexpr const char* kOvershoot =
    "add.u64 %d1, %a1, %t4; add.u64 %d2, %a0, %t4; ld.u32 %r1, [%d1]; setp.lt.u32 %p1, %t, 10; .shared .u32 "
    "tile[12];"
    "mov.u32 %r9, tile; mad.lo.u32 %r9, %t, 4, %r9;";

bool is_dead(const std::string& use) {
  Rig rig(kOvershoot + use);
  const LaunchState state =
      rig.run(1, 12, {rig.upload(std::vector<u32>(12)), rig.upload(std::vector<u32>(10))});
  const Finding finding =
      state == LaunchState::Finished ? checks::describe_dead_reads(*rig.launch).at(0) : rig.finding();
  EXPECT_EQ(finding.code, Code::OutOfBounds);
  EXPECT_EQ(finding.access->kind, "read");
  EXPECT_EQ(finding.access->offset, 40);
  return finding.severity == Severity::Warning;
}

TEST(DeadReads, AreWarningsWhileNothingUsesThem) {
  EXPECT_TRUE(is_dead("@%p1 st.u32 [%d2], %r1;"));
  EXPECT_TRUE(is_dead("add.u32 %r2, %r1, 1; selp.u32 %r2, %r2, 0, %p1; st.u32 [%d2], %r2;"));
  EXPECT_TRUE(is_dead("setp.eq.u32 %p2, %r1, 0; and.pred %p2, %p2, %p1; @%p2 st.u32 [%d2], 1;"));
  EXPECT_TRUE(is_dead("st.shared.u32 [%r9], %r1; bar.sync 0; ld.shared.u32 %r2, [tile]; st.u32 [%d2], %r2;"));
  EXPECT_TRUE(
      is_dead("st.shared.u32 [%r9], %r1; cp.async.ca.shared.global [%r9], [%a0], 4; ld.shared.u32 %r2, "
              "[%r9]; st.u32 [%d2], %r2;"));
  EXPECT_TRUE(is_dead("shfl.sync.idx.b32 %r2, %r1, 9, 31, -1; st.u32 [%d2], %r2;"));
}

TEST(DeadReads, AreErrorsOnceUsed) {
  EXPECT_FALSE(is_dead("add.u32 %r2, %r1, 1; st.u32 [%d2], %r2;"));
  EXPECT_FALSE(is_dead("setp.eq.u32 %p2, %r1, 1; @%p2 st.u32 [%d2], 1;"));
  EXPECT_FALSE(is_dead("mad.wide.u32 %d3, %r1, 4, %a0; ld.u32 %r2, [%d3];"));
  EXPECT_FALSE(is_dead("red.add.u32 [%a0], %r1;"));
  EXPECT_FALSE(
      is_dead("st.shared.u32 [%r9], %r1; bar.sync 0; ld.shared.u32 %r2, [tile+40]; st.u32 [%d2], %r2;"));
  EXPECT_FALSE(
      is_dead("st.shared.u32 [%r9], %r1; bar.sync 0; ldmatrix.sync.aligned.x1.m8n8.shared.b16 {%r2}, "
              "[tile+32]; st.u32 [%d2], %r2;"));
  EXPECT_FALSE(is_dead("shfl.sync.idx.b32 %r2, %r1, 10, 31, -1; st.u32 [%d2], %r2;"));
}

TEST(Faults, AVectorAtomicNeedsTheWholeVectorsAlignment) {
  Rig rig("red.global.add.v2.f32 [%a0], {%r1, %r1};");
  const u64 sums = rig.upload(std::vector<float>(4));
  EXPECT_EQ(rig.run(1, 1, {sums + 8}), LaunchState::Finished);
  ASSERT_EQ(rig.run(1, 1, {sums + 4}), LaunchState::Faulted);
  EXPECT_EQ(rig.finding().code, Code::Misaligned);
}

TEST(Faults, TheFirstIsTheLowestBlocksOnEveryRun) {
  Rig rig("mov.u32 %r1, %ctaid.x; mad.wide.u32 %d1, %r1, 256, %a0; add.u64 %d1, %d1, %t4; st.u32 [%d1], 1;");
  const u64 buffer = rig.upload(std::vector<u32>(64 * 700 + 3));
  for (int run = 0; run < 30; ++run) {
    rig.run(4000, 64, {buffer});
    ASSERT_EQ(rig.launch->fault()->block, 700);
  }
  const Finding finding = rig.finding();
  EXPECT_EQ(finding.threads->thread[0], 3);
  EXPECT_EQ(finding.threads->count, 61);
  EXPECT_THAT(finding.memory, HasSubstr("0 bytes after"));
}

TEST(Faults, NoBlockSeesWhatAnotherLeftBehind) {
  Rig rig(
      ".shared .u32 common; .local .u32 own; ld.shared.u32 %r1, [common]; ld.local.u32 %r2, [own]; or.b32 "
      "%r1, %r1, %r2;"
      "red.or.b32 [%a0], %r1; st.shared.u32 [common], 1; st.local.u32 [own], 2;");
  const u64 seen = rig.upload(std::vector<u32>(1));
  ASSERT_EQ(rig.run(100, 1, {seen}), LaunchState::Finished);
  EXPECT_EQ(rig.download<u32>(seen)[0], 0);
}

TEST(Faults, WildAddressesNeverReachTheHost) {
  std::mt19937_64 random(3);
  for (const char* access : {"st.u32 [%d1], 1;", "st.shared.v2.u32 [%d1], {%t, %t};", "red.add.u32 [%d1], 1;",
                             "st.local.u8 [%d1], 1;", "cp.async.ca.shared.global [tile], [%d1], 4;",
                             "ldmatrix.sync.aligned.x1.m8n8.b16 {%r1}, [%d1];"}) {
    Rig rig(
        std::string(
            ".shared .u32 tile[4]; .local .u32 own; cvt.u64.u32 %d1, %t; mad.lo.u64 %d1, %d1, %a1, %a0;") +
        access);
    const u64 buffer = rig.upload(std::vector<u32>(4));
    for (int round = 0; round < 200; ++round) {
      const std::array<u64, 4> starts = {random(), buffer + 64, reinterpret_cast<u64>(&round),
                                         random() % 16 << 44};
      ASSERT_EQ(rig.run(1, 33, {starts[round % 4], random() >> (random() % 64)}), LaunchState::Faulted)
          << access;
      EXPECT_FALSE(rig.finding().message.empty());
    }
  }
}

}  // namespace
}  // namespace cuwhy::test
