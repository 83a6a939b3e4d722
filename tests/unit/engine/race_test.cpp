// Generated kernels, judged by comparing every pair of their accesses.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <random>

#include "rig.h"
#include "virtual_gpu/checks/launch_checks.h"

namespace cuwhy::test {
namespace {

using engine::AccessKind;

constexpr u32 kBytes = 2048;

// What comes before a step. Each orders all that the one before it does.
enum Meeting : u8 { kNone, kHalfWarp, kWarp, kBlock, kGrid };

// The threads from `first` to `end` each access element (thread / group * stride + shift) % elements.
struct Step {
  AccessKind kind{};
  u32 size = 0;
  u32 first = 0;
  u32 end = 0;
  u32 group = 1;
  u32 stride = 1;
  u32 shift = 0;
  Meeting meeting = kNone;

  u32 offset(u32 thread) const { return (thread / group * stride + shift) % (kBytes / size) * size; }
};

struct Kernel {
  bool shared = false;
  u32 blocks = 1;
  u32 threads = 0;
  std::vector<Step> steps;

  Meeting meeting_for(u32 one, u32 other) const {
    if (one == other) return kNone;
    return one / threads != other / threads ? kGrid
           : one / 32 != other / 32         ? kBlock
           : one / 16 != other / 16         ? kWarp
                                            : kHalfWarp;
  }

  // The least meeting that must lie between two steps.
  Meeting needed(const Step& earlier, const Step& later) const {
    Meeting most = kNone;
    if (earlier.kind == later.kind && later.kind != AccessKind::Write) return most;
    std::vector<std::vector<u32>> users(kBytes);
    for (u32 thread = earlier.first; thread < earlier.end; ++thread) {
      for (u32 byte = 0; byte < earlier.size; ++byte) users[earlier.offset(thread) + byte].push_back(thread);
    }
    for (u32 thread = later.first; thread < later.end; ++thread) {
      for (u32 byte = 0; byte < later.size; ++byte) {
        for (const u32 user : users[later.offset(thread) + byte])
          most = std::max(most, meeting_for(user, thread));
      }
    }
    return most;
  }

  // The least meeting before this step that leaves it no race.
  Meeting lacking(size_t step) const {
    Meeting between = steps[step].meeting;
    Meeting most = kNone;
    for (size_t earlier = step; earlier-- > 0 && between != kGrid;
         between = std::max(between, steps[earlier].meeting)) {
      if (const Meeting need = needed(steps[earlier], steps[step]); need > between)
        most = std::max(most, need);
    }
    return most;
  }
};

Kernel race_free_kernel(std::mt19937& random) {
  const auto pick = [&](std::initializer_list<u32> choices) {
    return choices.begin()[random() % choices.size()];
  };
  Kernel kernel{.shared = pick({0, 1}) == 1, .threads = pick({32, 64})};
  // At most 128 threads, so that no two of one step store to the same element.
  kernel.blocks = kernel.shared ? 1 : pick({1, 2, 128 / kernel.threads});
  const u32 all = kernel.blocks * kernel.threads;
  while (kernel.steps.size() < 6) {
    Step step{.kind = static_cast<AccessKind>(pick({0, 0, 1, 1, 2})), .first = pick({0, 0, 0, 5, 17})};
    step.size = step.kind == AccessKind::Atomic ? 4 : pick({1, 2, 4, 4, 4, 8, 16});
    step.end = pick({all, all, all - 9, step.first + 1});
    step.group = step.kind == AccessKind::Write ? 1 : pick({1, 1, 4, 32, 128});
    step.stride = pick({1, 1, 1, 3, 33, ~0U});
    step.shift = pick({0, 0, 1, 16, 32, 63});
    kernel.steps.push_back(step);
    kernel.steps.back().meeting = kernel.lacking(kernel.steps.size() - 1);
  }
  return kernel;
}

// Each has a counter of its own. On a common one, a slow block may see a quick one's next arrival, and
// then really does come after all that lies before it.
std::string grid_barrier(u32 step, u32 blocks) {
  return fmt::format(
      "bar.sync 0; setp.ne.u32 %p2, %t, 0; @%p2 bra PAST{0}; membar.gl; atom.add.u32 %r5, [%a1+{0}], 1;"
      "WAIT{0}: ld.volatile.u32 %r5, [%a1+{0}]; setp.lt.u32 %p2, %r5, {1}; @%p2 bra WAIT{0}; membar.gl;"
      "PAST{0}: bar.sync 0;",
      4 * step, blocks);
}

// %r1 is the thread's number in the grid. No two stores have a byte in common.
std::string access(const Step& step, u32 number) {
  std::string text = fmt::format(
      "sub.u32 %r2, %r1, {}; setp.lt.u32 %p1, %r2, {}; div.u32 %r2, %r1, {}; mad.lo.u32 %r2, %r2, {}, {};"
      "rem.u32 %r2, %r2, {}; mad.wide.u32 %d2, %r2, {}, %d1; mov.u32 %r3, {}; @%p1 ",
      step.first, step.end - step.first, step.group, step.stride, step.shift, kBytes / step.size, step.size,
      (number + 1) * 0x10101010);
  const std::string type =
      step.size <= 4 ? fmt::format("u{}", 8 * step.size) : fmt::format("v{}.u32", step.size / 4);
  const char* values = step.size <= 4 ? "%r3" : step.size == 8 ? "{%r3, %r3}" : "{%r3, %r3, %r3, %r3}";
  if (step.kind == AccessKind::Atomic) return text + "red.add.u32 [%d2], 1;";
  return text + (step.kind == AccessKind::Read ? fmt::format("ld.{} {}, [%d2];", type, values)
                                               : fmt::format("st.{} [%d2], {};", type, values));
}

std::string text_of(const Kernel& kernel) {
  std::string text = fmt::format(
      "mov.u32 %r1, %ctaid.x; mad.lo.u32 %r1, %r1, {}, %t; and.b32 %r4, %t, 16; shl.b32 %r4, 65535, %r4;",
      kernel.threads);
  text += kernel.shared ? "mov.u64 %d1, tile; cvta.shared.u64 %d1, %d1;" : "mov.u64 %d1, %a0;";
  for (u32 number = 0; number < kernel.steps.size(); ++number) {
    constexpr std::array kMeetings = {"", "bar.warp.sync %r4;", "bar.warp.sync -1;", "bar.sync 0;"};
    const Step& step = kernel.steps[number];
    text += step.meeting == kGrid ? grid_barrier(number, kernel.blocks) : kMeetings.at(step.meeting);
    text += access(step, number) + "\n";
  }
  return text;
}

bool race_is_found(const Kernel& kernel) {
  Rig rig(text_of(kernel), fmt::format(".shared .align 16 .b8 tile[{}];", kBytes));
  rig.config.grid[0] = kernel.blocks;
  rig.config.block[0] = kernel.threads;
  const std::array arguments = {rig.upload(std::vector<u8>(kBytes)),
                                rig.upload(std::vector<u32>(kernel.steps.size())), u64{0}, u64{0}};
  rig.config.parameters.resize(sizeof arguments);
  std::memcpy(rig.config.parameters.data(), arguments.data(), sizeof arguments);
  const checks::LaunchChecks checks(rig.config, nullptr, true);
  EXPECT_EQ(engine::Launch(rig.config).run(), engine::LaunchState::Finished);
  const std::vector<Finding> findings = checks.findings();
  for (const Finding& finding : findings) EXPECT_EQ(finding.code, Code::DataRace);
  return !findings.empty();
}

TEST(Race, GeneratedKernelsAreSilentUntilANeededBarrierIsWeakened) {
  std::mt19937 random(8);
  std::array<u32, kGrid + 1> weakened{};
  for (int round = 0; round < 200; ++round) {
    const Kernel kernel = race_free_kernel(random);
    ASSERT_FALSE(race_is_found(kernel)) << text_of(kernel);
    for (size_t step = 0; step < kernel.steps.size(); ++step) {
      const Meeting meeting = kernel.steps[step].meeting;
      if (meeting == kNone) continue;
      Kernel broken = kernel;
      broken.steps[step].meeting = random() % 2 == 0 ? kNone : static_cast<Meeting>(meeting - 1);
      ++weakened[meeting];
      EXPECT_TRUE(race_is_found(broken)) << "before step " << step << " of\n" << text_of(broken);
    }
  }
  for (const Meeting meeting : {kHalfWarp, kWarp, kBlock, kGrid}) EXPECT_GT(weakened[meeting], 20U);
}

// In each, the last access races with one that many others have followed, or that a farther one precedes.
TEST(Race, AWordsHistoryKeepsWhatALaterAccessRacesWith) {
  using enum AccessKind;
  const auto on_one_word = [](AccessKind kind, u32 first, u32 end, Meeting meeting) {
    return Step{.kind = kind, .size = 4, .first = first, .end = end, .group = 128, .meeting = meeting};
  };
  const std::vector<std::vector<Step>> stories = {
      {on_one_word(Read, 0, 1, kNone), on_one_word(Atomic, 0, 64, kBlock),
       on_one_word(Atomic, 64, 65, kNone)},
      {on_one_word(Read, 0, 128, kNone), on_one_word(Read, 0, 64, kGrid), on_one_word(Write, 63, 64, kWarp)},
      {on_one_word(Read, 0, 128, kNone), on_one_word(Atomic, 0, 128, kGrid),
       on_one_word(Read, 64, 65, kBlock)},
      {on_one_word(Read, 0, 32, kNone), on_one_word(Read, 30, 32, kWarp), on_one_word(Write, 31, 32, kNone)},
  };
  for (const std::vector<Step>& steps : stories) {
    Kernel kernel{.blocks = 2, .threads = 64, .steps = steps};
    EXPECT_TRUE(race_is_found(kernel)) << text_of(kernel);
    kernel.steps.back().meeting = kernel.lacking(steps.size() - 1);
    EXPECT_FALSE(race_is_found(kernel)) << text_of(kernel);
  }
}

}  // namespace
}  // namespace cuwhy::test
