#include "virtual_gpu/memory/address_space.h"

#include <gtest/gtest.h>

#include <set>

namespace cuwhy::memory {
namespace {

TEST(AddressSpace, PinsFarAddressesOnTheirAllocation) {
  AddressSpace memory;
  const u64 first = memory.allocate(Kind::Device, 0, 100, nullptr)->address;
  const u64 second = memory.allocate(Kind::Device, 1, 3 << 20, nullptr)->address;
  EXPECT_EQ(first % 256, 0);
  for (const i64 distance : {i64{-1}, i64{100}, i64{200} << 30, -(i64{200} << 30)}) {
    EXPECT_EQ(memory.nearest(first + distance)->address, first);
  }
  EXPECT_FALSE(memory.nearest(second)->contains(first + (u64{1} << kRangeBits), 1));
  EXPECT_EQ(memory.bytes_in_use(1), 3 << 20);
}

TEST(AddressSpace, RemembersFreesAndReusesTheOldestRange) {
  AddressSpace memory;
  const u64 first = memory.allocate(Kind::Device, 0, 8, nullptr)->address;
  EXPECT_FALSE(memory.free(first + 4, nullptr));
  EXPECT_TRUE(memory.free(first, nullptr));
  EXPECT_FALSE(memory.free(first, nullptr));
  std::set<u64> ranges;
  for (size_t count = 0; count < 3 * AddressSpace::kQuarantine; ++count) {
    if (count == AddressSpace::kQuarantine - 1) {
      EXPECT_TRUE(memory.nearest(first)->address == first && memory.nearest(first)->freed);
    }
    const u64 address = memory.allocate(Kind::Device, 0, 8, nullptr)->address;
    ASSERT_NE(address, first);
    ranges.insert(address >> kRangeBits);
    memory.free(address, nullptr);
  }
  EXPECT_EQ(ranges.size(), AddressSpace::kQuarantine + 1);
  EXPECT_EQ(memory.bytes_in_use(0), 0);
}

TEST(AddressSpace, KnowsHostMemoryByItsRealAddress) {
  AddressSpace memory;
  const auto pinned = memory.allocate(Kind::Pinned, 0, 4096, nullptr);
  EXPECT_EQ(reinterpret_cast<u64>(pinned->data), pinned->address);
  EXPECT_EQ(memory.nearest(pinned->address + 4096)->address, pinned->address);
  std::array<u8, 64> own{};
  EXPECT_TRUE(memory.register_host(&own[16], 16, 0, nullptr));
  EXPECT_FALSE(memory.register_host(own.data(), 17, 0, nullptr));
  EXPECT_EQ(memory.extent_at(reinterpret_cast<u64>(&own[31])).size, 16);
  EXPECT_EQ(memory.extent_at(reinterpret_cast<u64>(&own[32])).size, 0);
}

}  // namespace
}  // namespace cuwhy::memory
