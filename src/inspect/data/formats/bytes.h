// What the readers of binary files share.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <memory>
#include <string_view>

#include "core/support/integers.h"
#include "core/support/result.h"

namespace cuwhy::data {

// For a file, and for what it unpacks to.
inline constexpr u64 kLargestData = u64{2} << 30;

Error too_large();

// Kept from file to file, since fresh pages cost more than decoding a mask does.
class Buffer {
 public:
  // What it held is lost.
  u8* reset(size_t size) {
    if (size > capacity_ || !lines_) {
      lines_.reset();
      lines_ = std::make_unique_for_overwrite<Line[]>(size / sizeof(Line) + 1);
      capacity_ = size;
    }
    return reinterpret_cast<u8*>(lines_.get());
  }

 private:
  // The kernel copies a file several times as fast to an aligned address.
  struct alignas(64) Line {
    std::array<u8, 64> bytes;
  };

  std::unique_ptr<Line[]> lines_;
  size_t capacity_ = 0;
};

inline std::string_view text_of(const u8* bytes, size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

// Zero if it lies past the end.
template <class T>
T number_at(std::string_view bytes, u64 offset, std::endian order = std::endian::little) {
  std::array<char, sizeof(T)> raw{};
  if (offset > bytes.size() || bytes.size() - offset < sizeof(T)) return T{};
  std::memcpy(raw.data(), bytes.data() + offset, sizeof(T));
  if (order != std::endian::native) std::ranges::reverse(raw);
  return std::bit_cast<T>(raw);
}

// Of samples with 1, 2 or 4 bits, the highest bits of a byte first.
inline u8 packed_sample(const u8* bytes, u64 index, int bits) {
  const u64 bit = index * bits;
  return bytes[bit / 8] >> (8 - bits - bit % 8) & ((1 << bits) - 1);
}

enum class Wrapper : u8 { None, Zlib };

// A DEFLATE stream that should give `size` bytes.
Result<std::string_view> inflate(std::string_view packed, Wrapper wrapper, u64 size, Buffer& buffer);

Result<std::string_view> gunzip(std::string_view packed, Buffer& buffer);

}  // namespace cuwhy::data
