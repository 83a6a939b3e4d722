#include "virtual_gpu/checks/init/definedness.h"

#include <gtest/gtest.h>

#include <random>

namespace cuwhy::checks {
namespace {

// The same, kept in the plainest way: for each byte, its undefined bits.
struct Model {
  explicit Model(u64 size) : bits(size, 0xFF) { kept.reset(size, std::make_shared<Origin>()); }

  Definedness kept;
  std::vector<u8> bits;
};

TEST(Definedness, AgreesWithAByteForEachByte) {
  std::mt19937 random(3);
  for (int round = 0; round < 60; ++round) {
    const u64 size = 8 + random() % 700;
    Model one(size);
    Model other(size);
    for (int step = 0; step < 40; ++step) {
      const auto [target, source] = random() % 2 == 0 ? std::pair(&one, &other) : std::pair(&other, &one);
      const u64 length = random() % 8 == 0 ? size : random() % (random() % 2 == 0 ? 8 : size);
      const u64 offset = random() % (size - length + 1);
      const u64 from = random() % (size - length + 1);
      if (const u32 choice = random() % 4; choice == 0) {
        target->kept.copy(offset, source->kept, from, length);
        std::copy_n(source->bits.begin() + from, length, target->bits.begin() + offset);
      } else if (choice == 1 && offset < size) {
        target->bits[offset] = random();
        target->kept.set_bits(offset, 1, target->bits[offset], source->kept.own_origin());
      } else {
        target->kept.define(offset, length);
        std::fill_n(target->bits.begin() + offset, length, 0);
      }
      if (random() % 2 == 0) target->kept.settle();
      std::optional<u64> first;
      for (u64 at = size; at-- > 0;) {
        ASSERT_EQ(target->kept.bits(at, 1), target->bits[at]);
        if (target->bits[at] != 0 && at - from < length) first = at;
      }
      ASSERT_EQ(target->kept.first_undefined(from, length), first);
    }
  }
}

}  // namespace
}  // namespace cuwhy::checks
