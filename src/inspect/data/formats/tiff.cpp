// TIFF through libtiff. The pages of a file are one volume, as tifffile gives it.
#include <tiffio.h>

#include "inspect/data/formats/mask.h"

// These stand in for two codecs of the static libtiff, which keeps their libraries out of the program.
// JBIG-KIT is under the GPL.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" int TIFFInitJBIG(TIFF*, int) { return 0; }
extern "C" int TIFFInitLERC(TIFF*, int) { return 0; }
// NOLINTEND(readability-identifier-naming)

namespace cuwhy::data {
namespace {

constexpr size_t kMostPages = 65535;

struct Cursor {
  std::string_view bytes;
  u64 at = 0;
};

TIFF* open_in_memory(Cursor& source) {
  [[maybe_unused]] static const bool silenced =
      (TIFFSetErrorHandler(nullptr), TIFFSetWarningHandler(nullptr), true);
  const auto read = [](thandle_t handle, void* out, tmsize_t size) -> tmsize_t {
    auto& [bytes, at] = *static_cast<Cursor*>(handle);
    const size_t got = bytes.copy(static_cast<char*>(out), size, std::min<u64>(at, bytes.size()));
    at += got;
    return static_cast<tmsize_t>(got);
  };
  const auto seek = [](thandle_t handle, toff_t offset, int origin) -> toff_t {
    auto& [bytes, at] = *static_cast<Cursor*>(handle);
    return at = offset + (origin == SEEK_SET ? 0 : (origin == SEEK_CUR ? at : bytes.size()));
  };
  return TIFFClientOpen(
      "mask", "rm", &source, read, [](thandle_t, void*, tmsize_t) -> tmsize_t { return -1; }, seek,
      [](thandle_t) { return 0; },
      [](thandle_t handle) -> toff_t { return static_cast<Cursor*>(handle)->bytes.size(); }, nullptr,
      nullptr);
}

template <class T>
T tag(TIFF* tiff, u32 name, T usual = 0) {
  TIFFGetField(tiff, name, &usual);
  return usual;
}

struct Page {
  u64 width, height;
  u16 bits, samples, format, photometric;

  bool operator==(const Page&) const = default;
  size_t sample_bytes() const { return (bits + 7) / 8; }
};

Page page_of(TIFF* tiff) {
  return {.width = tag<u32>(tiff, TIFFTAG_IMAGEWIDTH),
          .height = tag<u32>(tiff, TIFFTAG_IMAGELENGTH),
          .bits = tag<u16>(tiff, TIFFTAG_BITSPERSAMPLE, 1),
          .samples = tag<u16>(tiff, TIFFTAG_SAMPLESPERPIXEL, 1),
          .format = tag<u16>(tiff, TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT),
          .photometric = tag<u16>(tiff, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK)};
}

Error damaged() { return {"its TIFF data is damaged or cut short"}; }

// Puts `count` samples `step` samples apart, with a whole byte for one of fewer bits.
void spread_samples(const Page& page, const u8* in, u64 count, size_t step, u8* out) {
  const size_t size = page.sample_bytes();
  if (page.bits >= 8 && step == 1) return void(std::memcpy(out, in, count * size));
  for (u64 index = 0; index < count; ++index, out += step * size) {
    if (page.bits >= 8) {
      std::memcpy(out, in + index * size, size);
    } else {
      *out = packed_sample(in, index, page.bits);
    }
  }
}

// A strip is read as a tile of the page's width.
Result<> read_page(TIFF* tiff, const Page& page, u8* pixels, Buffer& buffer) {
  if (page.photometric == PHOTOMETRIC_YCBCR) {
    if (tag<u16>(tiff, TIFFTAG_COMPRESSION) != COMPRESSION_JPEG) return Error{"it is a TIFF file in YCbCr"};
    TIFFSetField(tiff, TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
  }
  const bool tiled = TIFFIsTiled(tiff) != 0;
  const u64 width = tiled ? tag<u32>(tiff, TIFFTAG_TILEWIDTH) : page.width;
  const u64 height = tiled ? tag<u32>(tiff, TIFFTAG_TILELENGTH)
                           : std::min<u64>(tag<u32>(tiff, TIFFTAG_ROWSPERSTRIP, UINT32_MAX), page.height);
  const u16 planes = tag<u16>(tiff, TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE ? page.samples : 1;
  const u64 samples = page.samples / planes;
  const u64 row_bytes = (width * samples * page.bits + 7) / 8;
  if (width == 0 || height == 0) return damaged();
  if (u128{row_bytes} * height > kLargestData) return too_large();
  u8* tile = buffer.reset(row_bytes * height);
  u32 number = 0;
  for (u16 plane = 0; plane < planes; ++plane) {
    for (u64 top = 0; top < page.height; top += height) {
      const u64 rows = std::min(height, page.height - top);
      const auto size = static_cast<tmsize_t>(row_bytes * (tiled ? height : rows));
      for (u64 left = 0; left < page.width; left += width) {
        if ((tiled ? TIFFReadEncodedTile : TIFFReadEncodedStrip)(tiff, number++, tile, size) != size)
          return damaged();
        for (u64 row = 0; row < rows; ++row) {
          spread_samples(
              page, tile + row * row_bytes, std::min(width, page.width - left) * samples, planes,
              pixels + (((top + row) * page.width + left) * page.samples + plane) * page.sample_bytes());
        }
      }
    }
  }
  return {};
}

// Without thumbnails, and the lower levels of a pyramid.
Result<std::vector<u64>> page_offsets(TIFF* tiff, const Page& first) {
  std::vector<u64> offsets = {TIFFCurrentDirOffset(tiff)};
  for (size_t seen = 1; TIFFLastDirectory(tiff) == 0; ++seen) {
    if (seen == kMostPages) return error("it has more than the limit of {} pages", kMostPages);
    if (TIFFReadDirectory(tiff) == 0) return damaged();
    if ((tag<u32>(tiff, TIFFTAG_SUBFILETYPE) & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)) != 0) continue;
    if (page_of(tiff) != first) return Error{"its pages differ in size or type"};
    offsets.push_back(TIFFCurrentDirOffset(tiff));
  }
  return offsets;
}

Result<> check_is_supported(TIFF* tiff, const Page& page) {
  if (page.width == 0 || page.height == 0 || page.samples == 0) return damaged();
  const u16 codec = tag<u16>(tiff, TIFFTAG_COMPRESSION, COMPRESSION_NONE);
  if (codec == COMPRESSION_JBIG || codec == COMPRESSION_LERC || TIFFIsCODECConfigured(codec) == 0)
    return error("it has TIFF's compression {}, which cuwhy does not read", codec);
  if (tag<u32>(tiff, TIFFTAG_IMAGEDEPTH, 1) > 1)
    return Error{"its pages are volumes, which cuwhy does not read"};
  const int least_bits = page.format == SAMPLEFORMAT_IEEEFP ? 16 : (page.format == SAMPLEFORMAT_INT ? 8 : 1);
  if (!std::has_single_bit(page.bits) || page.bits < least_bits || page.bits > 64 ||
      page.format > SAMPLEFORMAT_IEEEFP)
    return Error{"its samples are not integers or floats of 1, 2, 4, 8, 16, 32 or 64 bits"};
  return {};
}

// PIL inverts and stretches grey levels of up to 8 bits.
void convert_grey(const Page& page, u8* pixels, Mask& mask) {
  if (page.bits > 8 || page.photometric > PHOTOMETRIC_MINISBLACK || mask.element != Element::Unsigned) return;
  const u8 white = (1 << page.bits) - 1;
  const u8 flip = page.photometric == PHOTOMETRIC_MINISWHITE ? white : 0;
  if (page.bits > 1) mask.stretch = 255 / white;
  if (flip == 0 && mask.stretch == 1) return;
  std::transform(pixels, pixels + mask.size(), pixels,
                 [&](u8 level) { return (level ^ flip) * mask.stretch; });
}

}  // namespace

Result<Mask> read_tiff(std::string_view bytes, Workspace& workspace) {
  Cursor source{bytes};
  const std::unique_ptr<TIFF, decltype(&TIFFClose)> tiff(open_in_memory(source), &TIFFClose);
  if (!tiff) return damaged();
  const Page page = page_of(tiff.get());
  if (const Result<> supported = check_is_supported(tiff.get(), page); !supported) return supported.error();
  Mask mask{.shape = {page.height, page.width}, .width = static_cast<u8>(page.sample_bytes())};
  if (page.format == SAMPLEFORMAT_INT) mask.element = Element::Signed;
  if (page.format == SAMPLEFORMAT_IEEEFP) mask.element = Element::Float;
  if (tag<u16>(tiff.get(), TIFFTAG_COMPRESSION) == COMPRESSION_JPEG) mask.lossy = "JPEG";
  const u64 page_bytes = mask.size() * page.samples * mask.width;
  const Result<std::vector<u64>> offsets = page_offsets(tiff.get(), page);
  if (!offsets) return offsets.error();
  if (u128{page_bytes} * offsets->size() > kLargestData) return too_large();
  const bool is_plain = tag<u16>(tiff.get(), TIFFTAG_COMPRESSION, COMPRESSION_NONE) == COMPRESSION_NONE;
  if (is_plain && mask.size() * page.samples * page.bits / 8 > bytes.size()) return damaged();
  if (offsets->size() > 1) mask.shape.insert(mask.shape.begin(), offsets->size());

  u8* pixels = workspace.pixels.reset(page_bytes * offsets->size());
  for (size_t index = 0; index < offsets->size(); ++index) {
    if (TIFFSetSubDirectory(tiff.get(), (*offsets)[index]) == 0) return damaged();
    const Result<> read = read_page(tiff.get(), page, pixels + index * page_bytes, workspace.packed);
    if (!read) return read.error();
  }
  mask.data = reinterpret_cast<const char*>(pixels);
  const bool is_colour = page.photometric == PHOTOMETRIC_RGB || page.photometric == PHOTOMETRIC_YCBCR;
  u16 extras = 0;
  const u16* meanings = nullptr;
  TIFFGetField(tiff.get(), TIFFTAG_EXTRASAMPLES, &extras, &meanings);
  const bool has_alpha = extras == 1 && meanings[0] != EXTRASAMPLE_UNSPECIFIED;
  if (page.samples == 1) {
    convert_grey(page, pixels, mask);
  } else if (page.bits == 8 && page.samples <= 4 && (is_colour || has_alpha)) {
    mask.channels = page.samples;
    merge_channels(mask, pixels, 1, workspace.unpacked);
  } else {
    mask.shape.push_back(page.samples);
  }
  return mask;
}

}  // namespace cuwhy::data
