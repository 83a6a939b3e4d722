// BMP through stb_image.
#include "inspect/data/formats/mask.h"

#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_STATIC
#define STBI_ONLY_BMP
#define STBI_NO_STDIO
#define STBI_NO_LINEAR
#ifdef __clang_analyzer__
#undef STB_IMAGE_IMPLEMENTATION
#undef STB_IMAGE_STATIC
#endif
#include <stb/stb_image.h>

namespace cuwhy::data {

Result<Mask> read_bmp(std::string_view bytes, Workspace& workspace) {
  constexpr u64 kFileHeader = 14;
  constexpr u32 kWindowsHeader = 40;
  const Error damaged{"its BMP data is damaged or cut short"};
  const u64 start = number_at<u32>(bytes, 10);
  const u64 header = number_at<u32>(bytes, kFileHeader);
  const u16 bits = number_at<u16>(bytes, 28);
  const u32 compression = number_at<u32>(bytes, 30);
  if (start < kFileHeader + header || start > bytes.size()) return damaged;
  if (header < kWindowsHeader || compression == 1 || compression == 2)
    return Error{"it is a BMP file of OS/2 or with run lengths, which cuwhy does not read"};
  const u64 width = number_at<u32>(bytes, 18);
  const u64 height = std::abs(i64{number_at<i32>(bytes, 22)});
  Mask mask{.shape = {height, width}, .channels = 3};
  if (mask.size() * mask.channels >= kLargestData) return too_large();
  // stb_image takes missing bytes for zeros.
  if (mask.size() == 0 || (width * bits + 31) / 32 * 4 * height > bytes.size() - start) return damaged;

  std::string renumbered;
  if (bits <= 8) {
    // It gives only colours, so it is handed a full palette in which each colour is its index.
    const std::string_view palette =
        bytes.substr(kFileHeader + header, std::min<u64>(start - kFileHeader - header, 1024));
    for (size_t at = 0; at + 4 <= palette.size(); at += 4)
      mask.palette += {palette[at + 2], palette[at + 1], palette[at]};
    renumbered = bytes.substr(0, kFileHeader + header);
    for (int index = 0; index < 1 << bits; ++index) renumbered.append(4, static_cast<char>(index));
    const auto new_start = static_cast<u32>(renumbered.size());
    std::memcpy(renumbered.data() + 10, &new_start, sizeof(new_start));
    bytes = renumbered.append(bytes.substr(start));
  }
  std::array<int, 3> found{};
  const std::unique_ptr<u8, decltype(&stbi_image_free)> pixels(
      stbi_load_from_memory(reinterpret_cast<const u8*>(bytes.data()), static_cast<int>(bytes.size()),
                            found.data(), &found[1], &found[2], mask.channels),
      &stbi_image_free);
  if (!pixels) return damaged;
  merge_channels(mask, pixels.get(), 1, workspace.unpacked);
  if (bits <= 8) mask.channels = 1;
  return mask;
}

}  // namespace cuwhy::data
