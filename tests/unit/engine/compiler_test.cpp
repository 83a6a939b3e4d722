// Compiled code must do exactly what the interpreter does.
#include <gtest/gtest.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <algorithm>
#include <numeric>
#include <thread>

#include "random_kernel.h"
#include "rig.h"

namespace cuwhy::test {
namespace {

using engine::Compilation;
using engine::LaunchState;

bool can_compile() { return engine::best_vector_unit() != engine::VectorUnit::Portable; }

// Mostly plain floats, among them zeros, subnormals, infinities and NaNs with payloads.
std::vector<u32> random_words(std::mt19937& random, size_t count) {
  constexpr std::array<u32, 6> kSpecial = {0, 0x80000000, 3, 0xFF800000, 0xFFC00123, 0x7F800001};
  std::vector<u32> words(count);
  std::ranges::generate(words, [&]() -> u32 {
    if (random() % 8 == 0) return kSpecial[random() % kSpecial.size()];
    return (random() & 0x87FFFFFF) + 0x3C000000;
  });
  return words;
}

struct Observed {
  LaunchState state;
  std::vector<u32> memory;
  std::vector<u64> fault;

  bool operator==(const Observed&) const = default;
};

Observed observe(Rig& rig, Compilation compilation, u32 threads, const std::vector<u32>& words, u64 number,
                 u64 shift) {
  rig.config.compilation = compilation;
  const u64 buffer = rig.upload(words);
  const LaunchState state =
      rig.run(words.size() * sizeof(u32) / kBytesOfBlock, threads, {buffer, number, shift});
  Observed observed{state};
  if (const auto& fault = rig.launch->fault()) {
    const bool in_buffer = fault->space == engine::Space::Global;
    observed.fault = {static_cast<u64>(fault->kind),
                      fault->op,
                      fault->block,
                      fault->thread,
                      fault->threads,
                      fault->address - (in_buffer ? buffer : 0)};
  } else {
    observed.memory = rig.download<u32>(buffer);
  }
  rig.memory.free(buffer, nullptr);
  return observed;
}

TEST(Compiler, AgreesWithTheInterpreterOnRandomKernels) {
  constexpr int kRounds = 1000;
  // --gtest_random_seed=N tries others.
  std::mt19937 random(GTEST_FLAG_GET(random_seed));
  const std::vector<u32> words = random_words(random, 4 * kBytesOfBlock / sizeof(u32));
  const std::vector<u32> one_block(words.begin(), words.begin() + kBytesOfBlock / sizeof(u32));
  int compiled = 0;
  int faulted = 0;
  for (int round = 0; round < kRounds; ++round) {
    const std::string body = random_kernel(random);
    const u32 threads = std::array{128, 32, 160, 100, 7}[round % 5];
    Rig rig(body, kRandomKernelDeclarations);
    if (round % 2 == 0) rig.config.vectors = std::min(rig.config.vectors, engine::VectorUnit::Avx2);
    // Later launches meet code that was compiled for other parameters. The last reaches past the allocation.
    for (const auto& [memory, number, shift] :
         {std::tuple{&words, 2, 0}, {&words, 7, 16}, {&words, 2, 2}, {&one_block, 2, kBytesOfBlock - 256}}) {
      const Observed expected = observe(rig, Compilation::Never, threads, *memory, number, shift);
      ASSERT_EQ(rig.launch->traces_taken(), 0U);
      ASSERT_TRUE(observe(rig, Compilation::Always, threads, *memory, number, shift) == expected)
          << "round " << round << ", " << threads << " threads, %a1 = " << number << ", %a2 = " << shift
          << ":\n"
          << body;
      compiled += rig.launch->traces_taken() > 0 ? 1 : 0;
      faulted += expected.fault.empty() ? 0 : 1;
    }
  }
  EXPECT_EQ(compiled > 3 * kRounds, can_compile());
  EXPECT_GT(faulted, kRounds / 20);
  EXPECT_LT(faulted, kRounds);
}

// Here some traces are dropped, and the interpreter and compiled code take turns in other places.
TEST(Compiler, AgreesWhenHotOnRandomKernels) {
  std::mt19937 random(GTEST_FLAG_GET(random_seed) + 1);
  const std::vector<u32> words = random_words(random, 80 * kBytesOfBlock / sizeof(u32));
  for (int round = 0; round < 60; ++round) {
    const std::string body = random_kernel(random);
    Rig rig(body, kRandomKernelDeclarations);
    const Observed expected = observe(rig, Compilation::Never, 64, words, 7, 0);
    ASSERT_TRUE(observe(rig, Compilation::WhenHot, 64, words, 7, 0) == expected) << body;
  }
}

// Code is compiled while %r6 has the first value, and then meets the second. %r2 has data, and %r1 is kept.
TEST(Compiler, AgreesWithTheInterpreterWhereRandomKernelsSeldomGo) {
  struct Case {
    const char* what;
    u32 first;
    u32 second;
    const char* code;
  };
  constexpr Case kCases[] = {
      {"an index wraps", 0, ~4U, "add.u32 %r3, %t, %r6; cvt.u64.u32 %d2, %r3; mov.b64 {%r3, %r1}, %d2;"},
      {"a division's sum overflows", 0, 0x90001000,
       "add.u32 %r3, %t, %r6; mul.hi.u32 %r4, %r3, 0xF0000000; add.u32 %r4, %r4, %r3; shr.u32 %r1, %r4, 20;"},
      {"a division shifts too far", 20, 84, R"(
        add.u32 %r3, %t, %r6; add.u32 %r3, %r3, 0x7000100; mul.hi.u32 %r4, %r3, 0x24924925; shr.u32 %r1, %r4, %r6;)"},
      {"a register is written on one path", 0, 1, R"(
        setp.eq.u32 %p1, %r6, 1; @%p1 mov.u32 %r5, 7; membar.gl; bar.sync 0;
        setp.lt.u32 %p2, %t, 16; @%p2 mov.u32 %r5, 9; or.pred %p1, %p1, %p2; selp.u32 %r1, %r5, 0, %p1;)"},
      {"a dead register gets its old value again", 0, 0, R"(
        mov.u32 %r5, 5; div.u32 %r1, %r2, %r5; not.b32 %r5, %r2; bar.sync 0; popc.b32 %r3, %r5;
        setp.lt.s32 %p1, %r2, 0; @%p1 bra DONE; mov.u32 %r5, 5; membar.gl; mad.lo.u32 %r1, %r3, %r5, %r1; DONE:)"},
      {"other lanes store before an arm loads", 0, 1, R"(
        shr.u32 %r3, %t, 5; setp.eq.u32 %p1, %r3, %r6; @%p1 bra STORE;
        setp.lt.s32 %p2, %r2, 0; @%p2 bra DONE; bra LOAD;
        STORE: st.shared.u32 [tile], 5; LOAD: ld.shared.u32 %r3, [tile]; add.u32 %r1, %r3, 1; DONE:)"},
      {"a warp meets at two instructions", 0, 0, R"(
        st.shared.u64 [tile], 0; bar.sync 0; setp.lt.u32 %p1, %t, 16; @%p1 bra OTHER;
        st.shared.u32 [tile+4], 4; bar.warp.sync -1; ld.shared.u32 %r1, [tile]; bra DONE;
        OTHER: st.shared.u32 [tile], 5; bar.warp.sync -1; ld.shared.u32 %r1, [tile+4]; DONE:)"},
      {"a pointer moves to local memory", 0, 1, R"(
        .local .align 4 .b8 own[8]; cvta.local.u64 %d2, own; setp.eq.u32 %p1, %r6, 1; selp.u64 %d2, %d2, %a0, %p1;
        st.u32 [%d2], %r2; membar.gl; ld.u32 %r1, [%d2];)"},
  };
  std::mt19937 random(3);
  const std::vector<u32> words = random_words(random, kBytesOfBlock / sizeof(u32));
  for (const auto& [what, first, second, code] : kCases) {
    Rig rig(fmt::format("cvt.u32.u64 %r6, %a1; add.u64 %d1, %a0, %t4; ld.u32 %r2, [%d1]; mov.u32 %r1, 0; {} "
                        "st.u32 [%d1], %r1;",
                        code),
            kRandomKernelDeclarations);
    for (const u32 number : {first, second}) {
      const Observed expected = observe(rig, Compilation::Never, 64, words, number, 0);
      EXPECT_EQ(expected.state, LaunchState::Finished) << what;
      EXPECT_TRUE(observe(rig, Compilation::Always, 64, words, number, 0) == expected) << what;
    }
  }
}

// `evaluate` compares the two.
TEST(Compiler, GivesEachPrimitivesBits) {
  std::mt19937 random(2);
  const std::vector<u32> words = random_words(random, 1 << 16);
  std::vector<Operands> operands;
  for (u32 half = 0; half < words.size(); ++half) {
    const u64 other = words[random() % words.size()];
    operands.push_back({(words[half] & 0xFFFF0000) | half, half % 4 == 0 ? random() % 40 : other, random()});
    operands.push_back({half % 2 == 0 ? random() : words[half], half % 8 == 1 ? words[half] : other, other});
    operands.push_back({half << 16 | (half % 3 == 0 ? 0x8000 : 0), other, other});
  }
  std::vector<Snippet> snippets = {
      {"rrrr", "mad.lo.s32 %D, %A, %B, %C"},
      {"rrrr", "fma.rn.f32 %D, %A, %B, %C"},
      {"rrrp", "selp.b32 %D, %A, %B, %C"},
      {"rh", "cvt.f32.f16 %D, %A"},
      {"hr", "cvt.rn.f16.f32 %D, %A"},
      {"rrr", "cvt.rn.bf16x2.f32 %D, %A, %B"},
      {"rrrr", "fma.rn.bf16x2 %D, %A, %B, %C"},
      // As in `expf`, and with constants that are not.
      {"rr", "cvt.sat.f32.f32 %r5, %A; fma.rm.f32 %D, %r5, 0f437C0000, 0f4B400001"},
      {"rr", "cvt.sat.f32.f32 %r5, %A; fma.rm.f32 %D, %r5, 0f437C0000, 0f3DCCCCCD"},
      // A NaN's bits show only in the last step.
      {"rrr", "sub.f32 %r5, %A, %B; mov.b32 {%h1, %h2}, %r5; cvt.f32.f16 %D, %h1"},
      {"rrr", "sub.f32 %r5, %A, %B; add.f16x2 %D, %r5, %B"},
      {"rrr", "sub.f32 %r5, %A, %B; neg.f32 %r5, %r5; copysign.f32 %D, %r5, %B"},
  };
  for (const char* name : {"not.b32", "abs.f32", "neg.f32", "rcp.rn.f32", "sqrt.rn.f32", "rsqrt.approx.f32",
                           "ex2.approx.ftz.f32", "ex2.approx.f32", "cvt.sat.f32.f32"}) {
    snippets.push_back({"rr", fmt::format("{} %D, %A", name)});
  }
  for (const char* name :
       {"add.s32", "sub.s32",    "mul.lo.s32",  "mul.hi.u32", "and.b32", "or.b32",  "xor.b32",
        "shl.b32", "shr.u32",    "shr.s32",     "min.u32",    "min.s32", "max.u32", "max.s32",
        "add.f32", "sub.rz.f32", "mul.ftz.f32", "div.rn.f32", "min.f32", "max.f32"}) {
    snippets.push_back({"rrr", fmt::format("{} %D, %A, %B", name)});
  }
  for (const char* name :
       {"eq.s32", "ne.s32", "lt.u32", "lt.s32", "le.u32", "le.s32", "eq.f32", "ne.f32", "lt.f32", "le.f32",
        "equ.f32", "neu.f32", "geu.f32", "gtu.f32", "num.f32", "nan.f32"}) {
    snippets.push_back({"prr", fmt::format("setp.{} %D, %A, %B", name)});
  }
  for (const Snippet& snippet : snippets) {
    const std::vector<u64> results = evaluate(snippet, operands, engine::best_vector_unit());
    EXPECT_NE(std::ranges::min(results), std::ranges::max(results)) << snippet.code;
    if (engine::best_vector_unit() == engine::VectorUnit::Avx512) {
      EXPECT_TRUE(evaluate(snippet, operands, engine::VectorUnit::Avx2) == results) << snippet.code;
    }
  }
}

// Leaves each thread's number in the grid in %r1, and the address of its word of %a0 in %d1.
constexpr const char* kOwnWord =
    "mov.u32 %r1, %ctaid.x; mad.lo.u32 %r1, %r1, 64, %t; mad.wide.u32 %d1, %r1, 4, %a0;";

Rig numbering() {
  return Rig(std::string(kOwnWord) + "ld.u32 %r2, [%d1]; add.u32 %r2, %r2, %r1; st.u32 [%d1], %r2;");
}

void expect_numbers(Rig& rig, u32 blocks) {
  std::vector<u32> words(size_t{blocks} * 64);
  const u64 buffer = rig.upload(words);
  std::iota(words.begin(), words.end(), 0);
  EXPECT_EQ(rig.run(blocks, 64, {buffer}), LaunchState::Finished);
  EXPECT_TRUE(rig.download<u32>(buffer) == words);
}

TEST(Compiler, WaitsUntilCodeIsHotAndThenKeepsIt) {
  Rig rig = numbering();
  rig.config.compilation = Compilation::WhenHot;
  expect_numbers(rig, 4);
  EXPECT_EQ(rig.launch->traces_taken(), 0U);
  expect_numbers(rig, 10000);
  expect_numbers(rig, 4);
  EXPECT_EQ(rig.launch->traces_taken(), can_compile() ? 4U : 0U);
}

TEST(Compiler, StillChecksTheLastWord) {
  Rig rig = numbering();
  rig.config.compilation = Compilation::WhenHot;
  expect_numbers(rig, 10000);
  ASSERT_EQ(rig.run(10000, 64, {rig.upload(std::vector<u32>(640000 - 1))}), LaunchState::Faulted);
  EXPECT_EQ(rig.launch->fault()->block, 9999U);
  EXPECT_EQ(rig.launch->fault()->thread, 63U);
}

TEST(Compiler, IsNotNeededWhereTheSystemForbidsNewCode) {
  // The filter binds only this thread, on which a launch of one block runs.
  std::thread([] {
    std::array<sock_filter, 6> steps = {{
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mprotect, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[2])),
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, PROT_EXEC, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EACCES),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    }};
    const sock_fprog filter{steps.size(), steps.data()};
    ASSERT_EQ(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    ASSERT_EQ(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter), 0);
    Rig rig = numbering();
    rig.config.compilation = Compilation::Always;
    expect_numbers(rig, 1);
    EXPECT_EQ(rig.launch->traces_taken(), 0U);
  }).join();
}

TEST(Compiler, LeavesEndlessLoopsToBeFound) {
  for (const auto& [loop, kind] :
       {std::pair{"TOP: st.shared.u32 [cell], %t; ld.shared.u32 %r1, [cell]; bra TOP;",
                  engine::Fault::Kind::Livelock},
        {"TOP: st.u32 [%a0], 1; bra TOP;", engine::Fault::Kind::Livelock},
        {"mov.u32 %r1, 0; TOP: add.u32 %r1, %r1, 1; st.u32 [%a0], %r1; bra TOP;",
         engine::Fault::Kind::StepLimit}}) {
    Rig rig(loop, ".shared .b32 cell;");
    rig.config.compilation = Compilation::Always;
    rig.config.step_limit = 1 << 21;
    ASSERT_NE(rig.run(1, 32, {rig.upload(std::vector<u32>(1))}), LaunchState::Finished);
    EXPECT_EQ(rig.launch->fault()->kind, kind) << loop;
  }
}

// What lies between the atomics does not pay, and a trace of it comes round to its own basic block.
TEST(Compiler, GoesOnAfterATraceThatItDropped) {
  for (const char* second : {"", "red.add.u32 [%a0+4], 1;"}) {
    Rig rig(fmt::format(R"(mov.u32 %r1, 0; ld.f64 %d2, [%a1]; cvt.rn.f64.u32 %d1, %t;
        TOP: red.add.u32 [%a0], 1; {} mul.f64 %d1, %d1, %d2; mul.f64 %d1, %d1, %d1; mul.f64 %d1, %d1, %d2;
        add.u32 %r1, %r1, 1; shl.b32 %r2, %t, %r1; cvt.rn.f64.u32 %d3, %r2; add.f64 %d1, %d1, %d3;
        setp.lt.u32 %p1, %r1, 19; @%p1 bra TOP; add.u64 %d4, %a1, %t8; st.f64 [%d4], %d1;)",
                        second));
    rig.config.compilation = Compilation::WhenHot;
    const u64 counts = rig.upload(std::vector<u32>(2));
    ASSERT_EQ(rig.run(40, 64, {counts, rig.upload(std::vector<u64>(64))}), LaunchState::Finished);
    EXPECT_EQ(rig.download<u32>(counts)[0], 40U * 64 * 19);
  }
}

TEST(Compiler, CountsItsLoopsAsWorkBetweenPolls) {
  Rig rig(R"(mov.u32 %r1, 0; mov.u32 %r4, %t; OUTER: mov.u32 %r2, 0;
      INNER: mad.lo.u32 %r4, %r4, %r4, %r1; add.u32 %r2, %r2, 1; setp.lt.u32 %p1, %r2, 6; @%p1 bra INNER;
      ld.volatile.u32 %r3, [%a0]; add.u32 %r1, %r1, %r3; setp.lt.u32 %p1, %r1, 5000; @%p1 bra OUTER;
      st.u32 [%a0], %r4;)");
  rig.config.compilation = Compilation::Always;
  u32 step = 1;
  ASSERT_TRUE(rig.memory.register_host(&step, sizeof step, 0, nullptr));
  EXPECT_EQ(rig.run(1, 32, {std::bit_cast<u64>(&step)}), LaunchState::Finished);
}

TEST(Compiler, PassesNoBarrierThatTheInterpreterRefuses) {
  Rig rig("add.u32 %r1, %t, 1; bar.sync.quickly 0; st.u32 [%a0], %r1;");
  rig.config.compilation = Compilation::Always;
  ASSERT_EQ(rig.run(1, 32, {rig.upload(std::vector<u32>(1))}), LaunchState::Faulted);
  EXPECT_EQ(rig.launch->fault()->kind, engine::Fault::Kind::Unsupported);
}

TEST(Compiler, TellsOfANanThatItComputedInAdvance) {
  Rig rig("mov.f32 %r1, 0f00000000; div.rn.f32 %r1, %r1, %r1; st.f32 [%a0], %r1;");
  rig.config.compilation = Compilation::Always;
  for (int launch = 0; launch < 2; ++launch) {
    EXPECT_EQ(rig.words(1)[0], 0x7FFFFFFFU);
    EXPECT_TRUE(rig.launch->may_have_made_nan());
  }
}

TEST(Compiler, ReachesNoAllocationThatNoThreadDoes) {
  struct Reached : engine::MemoryObserver {
    void reaching(const memory::Extent& extent, engine::AccessKind /*kind*/, u64 /*address*/) override {
      last = extent.address;
    }
    u64 last = 0;
  } reached;
  Rig rig(std::string(kOwnWord) + R"(ld.u32 %r2, [%d1]; setp.eq.u32 %p1, %r2, 0; @%p1 bra DONE;
      ld.u32 %r3, [%a1]; add.u32 %r2, %r2, %r3; DONE: st.shared.u32 [cell], %r2;)",
          ".shared .b32 cell;");
  rig.config.compilation = Compilation::Always;
  rig.config.observer = &reached;
  const u64 zeros = rig.upload(std::vector<u32>(64));
  ASSERT_EQ(rig.run(1, 64, {zeros, rig.upload(std::vector<u32>(1))}), LaunchState::Finished);
  EXPECT_EQ(reached.last, zeros);
}

}  // namespace
}  // namespace cuwhy::test
