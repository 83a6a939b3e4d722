// Compiled code must do exactly what the interpreter does.
#include <gtest/gtest.h>

#include <algorithm>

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

Observed observe(Rig& rig, Compilation compilation, u32 threads, const std::vector<u32>& words, u64 number, u64 shift) {
  rig.config.compilation = compilation;
  const u64 buffer = rig.upload(words);
  const LaunchState state = rig.run(words.size() * sizeof(u32) / kBytesOfBlock, threads, {buffer, number, shift});
  Observed observed{state};
  if (const auto& fault = rig.launch->fault()) {
    const bool in_buffer = fault->space == engine::Space::Global;
    observed.fault = {static_cast<u64>(fault->kind), fault->op, fault->block, fault->thread, fault->threads,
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
    // Later launches meet code that was compiled for other parameters. The last reaches past the allocation.
    for (const auto& [memory, number, shift] : {std::tuple{&words, 2, 0}, {&words, 7, 16}, {&words, 2, 2}, {&one_block, 2, kBytesOfBlock - 256}}) {
      const Observed expected = observe(rig, Compilation::Never, threads, *memory, number, shift);
      ASSERT_EQ(rig.launch->shortcuts_taken(), 0U);
      ASSERT_TRUE(observe(rig, Compilation::Always, threads, *memory, number, shift) == expected)
          << "round " << round << ", " << threads << " threads, %a1 = " << number << ", %a2 = " << shift << ":\n" << body;
      compiled += rig.launch->shortcuts_taken() > 0 ? 1 : 0;
      faulted += expected.fault.empty() ? 0 : 1;
    }
  }
  EXPECT_EQ(compiled > 3 * kRounds, can_compile());
  EXPECT_GT(faulted, kRounds / 20);
  EXPECT_LT(faulted, kRounds);
}

}  // namespace
}  // namespace cuwhy::test
