#include "core/binary/fatbin.h"

#include <gmock/gmock.h>
#include <lz4.h>
#include <zstd.h>

#include <cstring>
#include <random>

namespace cuwhy::binary {
namespace {

constexpr std::string_view kText =
    ".version 8.0 .target sm_80 .address_size 64 // and again, again, again, again";

template <class T>
void put(std::vector<u8>& bytes, size_t at, T value) {
  std::memcpy(&bytes[at], &value, sizeof value);
}

void append_image(std::vector<u8>& bytes, u16 kind, u32 arch, Image::Compression compression) {
  std::string payload(kText);
  payload.resize(256);
  size_t packed = 0;
  if (compression == Image::Compression::Lz4)
    packed = LZ4_compress_default(kText.data(), payload.data(), kText.size(), 256);
  if (compression == Image::Compression::Zstd)
    packed = ZSTD_compress(payload.data(), 256, kText.data(), kText.size(), 1);
  const size_t at = bytes.size();
  bytes.resize(at + 64);
  put(bytes, at, kind);
  put<u32>(bytes, at + 4, 64);
  put<u64>(bytes, at + 8, payload.size());
  put<u32>(bytes, at + 16, packed);
  put(bytes, at + 28, arch);
  put<u64>(bytes, at + 40, std::array{0, 0x2000, 0x8000}[static_cast<size_t>(compression)]);
  put<u64>(bytes, at + 56, kText.size());
  bytes.insert(bytes.end(), payload.begin(), payload.end());
}

std::vector<u8> sample() {
  std::vector<u8> bytes(16);
  append_image(bytes, 1, 50, Image::Compression::Lz4);
  append_image(bytes, 2, 80, Image::Compression::None);
  append_image(bytes, 1, 75, Image::Compression::None);
  append_image(bytes, 1, 120, Image::Compression::Zstd);
  put<u32>(bytes, 0, 0xBA55ED50);
  put<u16>(bytes, 6, 16);
  put<u64>(bytes, 8, bytes.size() - 16);
  return bytes;
}

TEST(Fatbin, GivesThePtxThatAGpuWouldCompile) {
  const auto bytes = sample();
  const auto fatbin = read_fatbin(bytes);
  ASSERT_TRUE(fatbin);
  for (const auto& [gpu, chosen] : {std::pair{35, 50}, {70, 50}, {80, 75}, {120, 120}}) {
    EXPECT_EQ(fatbin->best_ptx(gpu)->arch, chosen);
    EXPECT_EQ(*unpack(*fatbin->best_ptx(gpu)), kText);
  }
}

TEST(Fatbin, RefusesEveryCutAndABomb) {
  auto bytes = sample();
  for (size_t size = 0; size < bytes.size(); ++size) ASSERT_FALSE(read_fatbin({bytes.data(), size})) << size;
  put<u64>(bytes, 16 + 56, u64{1} << 40);
  EXPECT_THAT(unpack(read_fatbin(bytes)->images[0]).error().message,
              testing::HasSubstr("the limit is 1.00 GiB"));
}

TEST(Fatbin, DamagedImagesStayInsideTheirBytes) {
  std::mt19937 random(2);
  for (int round = 0; round < 3000; ++round) {
    auto bytes = sample();
    bytes[random() % bytes.size()] = random();
    const auto fatbin = read_fatbin(bytes);
    if (!fatbin) continue;
    for (const Image& image : fatbin->images) {
      ASSERT_TRUE(image.payload.data() >= bytes.data() &&
                  image.payload.data() + image.payload.size() <= bytes.data() + bytes.size());
    }
  }
}

}  // namespace
}  // namespace cuwhy::binary
