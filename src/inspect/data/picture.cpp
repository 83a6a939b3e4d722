#include "inspect/data/picture.h"

#include <libdeflate.h>

namespace cuwhy::data {
namespace {

constexpr u64 kLongestSide = 384;
constexpr u64 kCellRows = 7;
constexpr u64 kCellColumns = 11;

// Calm colours for classes, so that the red of a bad value stands out.
constexpr u32 kPalette[] = {0xff2020, 0xf2f2f2, 0x2f3b4a, 0x4c78a8, 0x72b7b2, 0x54805a, 0x9ecae9,
                            0x8b8fc7, 0xb5cf8e, 0x356f7a, 0xa9b4bf, 0x5b5f97, 0x7fa66b, 0x6b7785};
constexpr u8 kBadInk = 0;
constexpr u8 kIgnoredInk = 1;
constexpr u8 kFirstClassInk = 2;

// The two axes along which memory runs first.
struct Slice {
  const Mask& mask;
  u64 width;
  u64 height;
  u64 start;

  Label at(u64 row, u64 column) const { return mask.value_at(start + row * width + column); }
};

Fit fit_in(const Mask& mask, Label value, const Rules& rules) {
  if (is_bad(mask, value, rules)) return Fit::Bad;
  return mask.element == Element::Colour ? Fit::Unknown : rules.fit_of(value);
}

u8 ink_of(const Mask& mask, Label value, const Rules& rules) {
  const Fit fit = fit_in(mask, value, rules);
  if (fit == Fit::Bad || fit == Fit::Ignored) return fit == Fit::Bad ? kBadInk : kIgnoredInk;
  const u64 shade = is_small_whole(value) ? static_cast<u64>(std::abs(value)) : 1;
  return kFirstClassInk + shade % (std::size(kPalette) - kFirstClassInk);
}

void append_number(std::string& bytes, u32 number, int size = 4) {
  while (size-- > 0) bytes += static_cast<char>(number >> 8 * size);
}

void append_chunk(std::string& png, const std::string& type_and_data) {
  append_number(png, type_and_data.size() - 4);
  png += type_and_data;
  append_number(png, libdeflate_crc32(0, type_and_data.data(), type_and_data.size()));
}

// Each row starts with its filter, 0.
std::string encode_png(const std::vector<u8>& rows, u64 width, u64 height) {
  std::string header = "IHDR";
  append_number(header, width);
  append_number(header, height);
  header.append("\x08\x03\0\0\0", 5);
  std::string palette = "PLTE";
  for (const u32 colour : kPalette) append_number(palette, colour, 3);
  const std::unique_ptr<libdeflate_compressor, decltype(&libdeflate_free_compressor)> compressor(
      libdeflate_alloc_compressor(6), &libdeflate_free_compressor);
  if (!compressor) throw std::bad_alloc();
  std::string data(libdeflate_zlib_compress_bound(compressor.get(), rows.size()), '\0');
  data.resize(libdeflate_zlib_compress(compressor.get(), rows.data(), rows.size(), data.data(), data.size()));
  std::string png = "\x89PNG\r\n\x1a\n";
  for (const std::string& chunk : {header, palette, "IDAT" + data, std::string("IEND")})
    append_chunk(png, chunk);
  return png;
}

// A pixel of the picture is red if any that it stands for is bad.
void draw_overview(const Slice& slice, u64 shrink, const Rules& rules, report::MaskPicture& picture) {
  picture.width = (slice.width + shrink - 1) / shrink;
  picture.height = (slice.height + shrink - 1) / shrink;
  std::vector<u8> rows((picture.width + 1) * picture.height);
  u64 last_bits = slice.mask.bits_at(slice.start);
  u8 ink = ink_of(slice.mask, slice.at(0, 0), rules);
  for (u64 row = 0; row < slice.height; ++row) {
    u8* out = &rows[row / shrink * (picture.width + 1) + 1];
    for (u64 column = 0; column < slice.width; ++column) {
      const u64 bits = slice.mask.bits_at(slice.start + row * slice.width + column);
      if (bits != last_bits) ink = ink_of(slice.mask, slice.mask.value_of(last_bits = bits), rules);
      if (ink == kBadInk || (row % shrink == 0 && column % shrink == 0)) out[column / shrink] = ink;
    }
  }
  picture.png = encode_png(rows, picture.width, picture.height);
}

u64 window_start(u64 middle, u64 size, u64 limit) {
  return std::min(middle - std::min(middle, size / 2), limit - std::min(limit, size));
}

void fill_cells(const Slice& slice, u64 row, u64 column, const Rules& rules, report::MaskPicture& picture) {
  const bool colour = slice.mask.element == Element::Colour;
  const u64 columns = slice.mask.element == Element::Float || colour ? kCellRows : kCellColumns;
  picture.first_row = window_start(row, kCellRows, slice.height);
  picture.first_column = window_start(column, columns, slice.width);
  for (row = picture.first_row; row < std::min(picture.first_row + kCellRows, slice.height); ++row) {
    auto& cells = picture.cells.emplace_back();
    for (column = picture.first_column; column < std::min(picture.first_column + columns, slice.width);
         ++column) {
      const Label value = slice.at(row, column);
      std::string text =
          is_whole(value) ? label_text(value) : fmt::format("{:.4}", static_cast<double>(value));
      if (colour) text = fmt::format("#{:06x}", static_cast<u32>(value));
      cells.push_back({std::move(text), fit_in(slice.mask, value, rules)});
    }
  }
}

}  // namespace

std::optional<report::MaskPicture> draw_mask(const FileResult& file, const Rules& rules) {
  Workspace workspace;
  const Opened archive = open_masks(file.path, workspace);
  if (!archive || file.array_index >= (*archive)->names.size()) return std::nullopt;
  const Result<Mask> mask = load_mask(**archive, file.array_index, rules);
  const u64 offset = file.bad.front().offset;
  if (!mask || offset >= mask->size()) return std::nullopt;
  const std::vector<u64> axes = mask->axes_in_memory();
  const Slice slice{*mask, axes[0], axes[1], offset - offset % (axes[0] * axes[1])};
  const u64 row = (offset - slice.start) / slice.width;
  const u64 column = offset % slice.width;
  const u64 shrink = (std::max(slice.width, slice.height) + kLongestSide - 1) / kLongestSide;
  report::MaskPicture picture{.file = file.name(), .mark_x = column / shrink, .mark_y = row / shrink};
  draw_overview(slice, shrink, rules, picture);
  fill_cells(slice, row, column, rules, picture);
  return picture;
}

}  // namespace cuwhy::data
