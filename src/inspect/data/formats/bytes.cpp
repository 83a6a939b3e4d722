#include "inspect/data/formats/bytes.h"

#include <libdeflate.h>

#include "core/support/text.h"

namespace cuwhy::data {
namespace {

constexpr u64 kBestRatio = 1032;  // DEFLATE cannot pack tighter.
constexpr u64 kSlack = 1 << 16;   // Some writers add a little that readers pass over.

libdeflate_decompressor* decompressor() {
  thread_local const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)> own(
      libdeflate_alloc_decompressor(), &libdeflate_free_decompressor);
  if (!own) throw std::bad_alloc();
  return own.get();
}

Error damaged() { return {"its compressed data is damaged or cut short"}; }

}  // namespace

Error too_large() { return error("its data is larger than the limit of {}", byte_size(kLargestData)); }

Result<std::string_view> inflate(std::string_view packed, Wrapper wrapper, u64 size, Buffer& buffer) {
  if (size > kLargestData) return too_large();
  if (size > packed.size() * kBestRatio) return damaged();
  u8* bytes = buffer.reset(size + kSlack);
  size_t given = 0;
  const auto unpack = wrapper == Wrapper::Zlib ? libdeflate_zlib_decompress : libdeflate_deflate_decompress;
  const auto outcome = unpack(decompressor(), packed.data(), packed.size(), bytes, size + kSlack, &given);
  if (outcome != LIBDEFLATE_SUCCESS || given < size) return damaged();
  return text_of(bytes, size);
}

Result<std::string_view> gunzip(std::string_view packed, Buffer& buffer) {
  if (!packed.starts_with("\x1f\x8b")) return damaged();
  const u64 most = std::min(kLargestData, packed.size() * kBestRatio);
  // The trailer tells the size of the last member only.
  u64 room = std::max<u64>(number_at<u32>(packed, packed.size() - 4), kSlack);
  for (;; room *= 4) {
    room = std::min(room, most);
    u8* bytes = buffer.reset(room);
    u64 size = 0;
    auto outcome = LIBDEFLATE_SUCCESS;
    for (std::string_view rest = packed; outcome == LIBDEFLATE_SUCCESS && rest.starts_with("\x1f\x8b");) {
      size_t taken = 0;
      size_t given = 0;
      outcome = libdeflate_gzip_decompress_ex(decompressor(), rest.data(), rest.size(), bytes + size,
                                              room - size, &taken, &given);
      rest.remove_prefix(taken);
      size += given;
    }
    if (outcome == LIBDEFLATE_SUCCESS) return text_of(bytes, size);
    if (outcome != LIBDEFLATE_INSUFFICIENT_SPACE) return damaged();
    if (room == most) return most == kLargestData ? too_large() : damaged();
  }
}

}  // namespace cuwhy::data
