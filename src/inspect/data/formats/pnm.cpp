// PBM, PGM and PPM, plain and raw: https://netpbm.sourceforge.net/doc/pnm.html
#include <charconv>
#include <optional>

#include "inspect/data/formats/mask.h"

namespace cuwhy::data {
namespace {

// Passes over blanks and comments first.
std::optional<u32> take_number(std::string_view& text, size_t most_digits = 10) {
  for (;;) {
    text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n\v\f"), text.size()));
    if (!text.starts_with('#')) break;
    text.remove_prefix(std::min(text.find_first_of("\r\n"), text.size()));
  }
  u32 number = 0;
  const std::string_view digits = text.substr(0, most_digits);
  const auto [end, failure] = std::from_chars(digits.begin(), digits.end(), number);
  if (failure != std::errc{}) return std::nullopt;
  text.remove_prefix(end - digits.begin());
  return number;
}

struct Raster {
  std::string_view rest;
  bool is_plain;
  bool is_bitmap;
  u64 width;
  u32 white;

  u64 least_bytes(u64 samples) const {
    if (is_plain) return samples;
    return is_bitmap ? (width + 7) / 8 * (samples / width) : samples * (white > 255 ? 2 : 1);
  }

  // They must be asked for in order.
  std::optional<u32> sample(u64 index) {
    if (is_plain) return take_number(rest, is_bitmap ? 1 : 10);
    const auto* bytes = reinterpret_cast<const u8*>(rest.data());
    if (is_bitmap) return packed_sample(bytes + index / width * ((width + 7) / 8), index % width, 1);
    return white > 255 ? number_at<u16>(rest, 2 * index, std::endian::big) : bytes[index];
  }
};

}  // namespace

Result<Mask> read_pnm(std::string_view bytes, Workspace& workspace) {
  const Error damaged{"its PNM data is damaged or cut short"};
  const int kind = bytes[1] - '1';
  const bool is_bitmap = kind % 3 == 0;
  bytes.remove_prefix(2);
  const u32 width = take_number(bytes).value_or(0);
  const u32 height = take_number(bytes).value_or(0);
  const u32 white = is_bitmap ? 1 : take_number(bytes).value_or(0);
  if (width == 0 || height == 0 || white == 0 || white > UINT16_MAX || bytes.empty()) return damaged;
  Mask mask{.shape = {height, width}, .channels = static_cast<u8>(kind % 3 == 2 ? 3 : 1)};
  if (white > 255 && mask.channels == 1) mask.width = 2;
  const u64 samples = mask.size() * mask.channels;
  if (samples * mask.width > kLargestData) return too_large();
  Raster raster{bytes.substr(1), kind < 3, is_bitmap, width, white};
  if (raster.least_bytes(samples) > raster.rest.size()) return damaged;

  // PIL scales the levels to the whole range of their type.
  const double top = mask.width == 2 ? UINT16_MAX : UINT8_MAX;
  std::vector<u16> levels(white + 1);
  for (u32 level = 0; level <= white; ++level)
    levels[level] =
        is_bitmap ? 1 - level : static_cast<u16>(std::nearbyint(static_cast<double>(level) / white * top));
  if (!is_bitmap && 255 % white == 0) mask.stretch = 255 / white;
  u8* pixels = workspace.pixels.reset(samples * mask.width);
  for (u64 index = 0; index < samples; ++index) {
    const std::optional<u32> level = raster.sample(index);
    if (!level || *level > white) return damaged;
    std::memcpy(pixels + index * mask.width, &levels[*level], mask.width);
  }
  mask.data = reinterpret_cast<const char*>(pixels);
  if (mask.channels > 1) merge_channels(mask, pixels, 1, workspace.unpacked);
  return mask;
}

}  // namespace cuwhy::data
