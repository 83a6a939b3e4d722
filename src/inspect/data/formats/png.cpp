// https://www.w3.org/TR/png-3/. Undoing the filters is most of a scan's time, and a general decoder cannot
// use the fact that a mask is flat. So that step is done here, and libdeflate does the rest. With libpng or
// libspng, a scan of large masks would be less than three times as fast as a loop of PIL.
#include <libdeflate.h>

#include <cstdlib>

#include "inspect/data/formats/mask.h"

namespace cuwhy::data {
namespace {

constexpr std::string_view kSignature = "\x89PNG\r\n\x1a\n";
constexpr auto kBig = std::endian::big;
constexpr u8 kGrey = 0;
constexpr u8 kPalette = 3;

struct Header {
  u64 width = 0;
  u64 height = 0;
  u8 depth = 0;
  u8 colour_type = 0;
  u8 channels = 0;
  bool interlaced = false;

  u64 row_bytes(u64 pixels) const { return (pixels * channels * depth + 7) / 8; }
  size_t pixel_bytes() const { return row_bytes(1); }
};

// The pixels that one pass holds: from a column and a row on, in steps.
struct Pass {
  u64 column, row, column_step, row_step;

  u64 width(const Header& header) const { return (header.width + column_step - 1 - column) / column_step; }
  u64 height(const Header& header) const {
    return width(header) == 0 ? 0 : (header.height + row_step - 1 - row) / row_step;
  }
};

std::vector<Pass> passes_of(const Header& header) {
  if (!header.interlaced) return {{0, 0, 1, 1}};
  return {{0, 0, 8, 8}, {4, 0, 8, 8}, {0, 4, 4, 8}, {2, 0, 4, 4}, {0, 2, 2, 4}, {1, 0, 2, 2}, {0, 1, 1, 2}};
}

Result<Header> read_header(std::string_view bytes) {
  if (!bytes.starts_with(kSignature)) return Error{"its PNG signature is damaged, as by a transfer as text"};
  if (bytes.size() < 33) return Error{"it is cut short"};
  const std::string_view chunk = bytes.substr(12, 17);
  if (!chunk.starts_with("IHDR") ||
      libdeflate_crc32(0, chunk.data(), chunk.size()) != number_at<u32>(bytes, 29, kBig)) {
    return Error{"its PNG header is damaged"};
  }
  Header header{.width = number_at<u32>(chunk, 4, kBig),
                .height = number_at<u32>(chunk, 8, kBig),
                .depth = number_at<u8>(chunk, 12),
                .colour_type = number_at<u8>(chunk, 13),
                .interlaced = chunk[16] != 0};
  constexpr std::array<u8, 7> kChannels = {1, 0, 3, 1, 2, 0, 4};
  if (header.colour_type < kChannels.size()) header.channels = kChannels[header.colour_type];
  const bool depth_allowed = std::has_single_bit(header.depth) &&
                             header.depth >= (header.channels > 1 ? 8 : 1) &&
                             header.depth <= (header.colour_type == kPalette ? 8 : 16);
  if (header.channels == 0 || !depth_allowed || header.width == 0 || header.height == 0)
    return Error{"its PNG header describes no valid image"};
  if (u128{header.width} * header.height * header.pixel_bytes() > kLargestData) return too_large();
  return header;
}

std::string_view image_data(std::string_view bytes, Buffer& buffer, std::string_view& palette) {
  u8* joined = buffer.reset(bytes.size());
  size_t size = 0;
  for (u64 at = kSignature.size(); at + 8 <= bytes.size() && bytes.substr(at + 4, 4) != "IEND";) {
    const u64 length = number_at<u32>(bytes, at, kBig);
    if (bytes.substr(at + 4, 4) == "IDAT")
      size += bytes.copy(reinterpret_cast<char*>(joined + size), length, at + 8);
    if (bytes.substr(at + 4, 4) == "PLTE") palette = bytes.substr(at + 8, length);
    at += length + 12;
  }
  return text_of(joined, size);
}

u8 paeth(int left, int up, int corner) {
  const int to_left = std::abs(up - corner);
  const int to_up = std::abs(left - corner);
  const int to_corner = std::abs(left + up - 2 * corner);
  return to_left <= to_up && to_left <= to_corner ? left : (to_up <= to_corner ? up : corner);
}

constexpr size_t kStretch = 16;
using Stretch = u8 __attribute__((vector_size(kStretch)));

bool all_zero(const u8* bytes) {
  u128 bits = 0;
  std::memcpy(&bits, bytes, kStretch);
  return bits == 0;
}

void undo_up(const u8* in, const u8* above, u8* out, size_t size) {
  size_t at = 0;
  for (; at + kStretch <= size; at += kStretch) {
    Stretch sum;
    Stretch up;
    std::memcpy(&sum, in + at, kStretch);
    std::memcpy(&up, above + at, kStretch);
    sum += up;
    std::memcpy(out + at, &sum, kStretch);
  }
  for (; at < size; ++at) out[at] = in[at] + above[at];
}

void undo_sub(const u8* in, u8* out, size_t size, size_t pixel) {
  std::memcpy(out, in, pixel);
  for (size_t at = pixel; at < size;) {
    const size_t end = std::min(at + kStretch, size);
    if (pixel == 1 && end - at == kStretch && all_zero(in + at)) {
      std::memset(out + at, out[at - 1], kStretch);
      at = end;
    }
    for (; at < end; ++at) out[at] = in[at] + out[at - pixel];
  }
}

void undo_average(const u8* in, const u8* above, u8* out, size_t size, size_t pixel) {
  for (size_t at = 0; at < size; ++at)
    out[at] = in[at] + ((at < pixel ? 0 : out[at - pixel]) + above[at]) / 2;
}

void undo_paeth(const u8* in, const u8* above, u8* out, size_t size, size_t pixel) {
  undo_up(in, above, out, pixel);
  for (size_t at = pixel; at < size;) {
    const size_t end = std::min(at + kStretch, size);
    // Where the left pixel equals the corner, the one above is predicted; with no change, that goes on.
    if (end - at == kStretch && all_zero(in + at) &&
        std::equal(out + at - pixel, out + at, above + at - pixel, std::equal_to<u8>{})) {
      std::memcpy(out + at, above + at, kStretch);
      at = end;
    }
    for (; at < end; ++at) out[at] = in[at] + paeth(out[at - pixel], above[at], above[at - pixel]);
  }
}

// `in` starts with the filter's number.
bool undo_filter(const u8* in, const u8* above, u8* out, size_t size, size_t pixel) {
  const u8 filter = *in++;
  if (filter == 0) std::memcpy(out, in, size);
  if (filter == 1) undo_sub(in, out, size, pixel);
  if (filter == 2) undo_up(in, above, out, size);
  if (filter == 3) undo_average(in, above, out, size, pixel);
  if (filter == 4) undo_paeth(in, above, out, size, pixel);
  return filter <= 4;
}

// Puts a pass's row in its place, with a whole byte for a pixel of fewer bits.
void spread_row(const Header& header, const Pass& pass, const u8* row, u8 stretch, u8* out) {
  const size_t pixel = header.pixel_bytes();
  const u64 width = pass.width(header);
  out += pass.column * pixel;
  for (u64 column = 0; column < width; ++column, out += pass.column_step * pixel) {
    if (header.depth >= 8) {
      std::memcpy(out, row + column * pixel, pixel);
    } else {
      *out = packed_sample(row, column, header.depth) * stretch;
    }
  }
}

bool decode_rows(const Header& header, const u8* in, u8 stretch, u8* pixels) {
  const size_t pixel = header.pixel_bytes();
  const bool in_place = !header.interlaced && header.depth >= 8;
  for (const Pass& pass : passes_of(header)) {
    const size_t size = header.row_bytes(pass.width(header));
    std::vector<u8> rows(2 * size);
    const u8* above = rows.data() + size;
    for (u64 row = 0; row < pass.height(header); ++row, in += size + 1) {
      u8* place = pixels + (pass.row + row * pass.row_step) * header.width * pixel;
      u8* out = in_place ? place : rows.data() + row % 2 * size;
      if (!undo_filter(in, above, out, size, pixel)) return false;
      if (!in_place) spread_row(header, pass, out, stretch, place);
      above = out;
    }
  }
  return true;
}

}  // namespace

Result<Mask> read_png(std::string_view bytes, Workspace& workspace) {
  const Result<Header> header = read_header(bytes);
  if (!header) return header.error();
  u64 size = 0;
  for (const Pass& pass : passes_of(*header))
    size += pass.height(*header) * (1 + header->row_bytes(pass.width(*header)));
  std::string_view palette;
  const auto filtered =
      inflate(image_data(bytes, workspace.packed, palette), Wrapper::Zlib, size, workspace.unpacked);
  if (!filtered) return filtered.error();

  Mask mask{.shape = {header->height, header->width}, .channels = header->channels};
  if (header->colour_type == kPalette) mask.palette = palette;
  if (header->colour_type == kGrey && (header->depth == 2 || header->depth == 4))
    mask.stretch = 255 / ((1 << header->depth) - 1);
  u8* pixels = workspace.pixels.reset(mask.size() * header->pixel_bytes());
  if (!decode_rows(*header, reinterpret_cast<const u8*>(filtered->data()), mask.stretch, pixels))
    return Error{"a row of it has an unknown PNG filter"};
  if (mask.channels > 1) {
    // Of 16-bit channels, PIL keeps the high byte.
    merge_channels(mask, pixels, header->depth / 8, workspace.unpacked);
  } else {
    mask.data = reinterpret_cast<const char*>(pixels);
    mask.width = header->pixel_bytes();
    mask.big_endian = true;
  }
  return mask;
}

}  // namespace cuwhy::data
