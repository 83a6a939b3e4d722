#include "inspect/data/formats/mask.h"

#include <limits>

namespace cuwhy::data {
namespace {

using namespace std::string_view_literals;

Label half_value(u64 bits) {
  const int exponent = static_cast<int>(bits >> 10 & 31);
  const auto fraction = static_cast<double>(bits & 1023);
  double size = exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(fraction + 1024, exponent - 25);
  if (exponent == 31) size = fraction == 0 ? HUGE_VAL : std::numeric_limits<double>::quiet_NaN();
  return (bits >> 15) != 0 ? -size : size;
}

bool starts_with_any(std::string_view bytes, std::initializer_list<std::string_view> marks) {
  return std::ranges::any_of(marks, [&](std::string_view mark) { return bytes.starts_with(mark); });
}

using ImageReader = Result<Mask> (*)(std::string_view, Workspace&);

ImageReader image_reader_for(std::string_view bytes) {
  if (bytes.starts_with("\x89PNG")) return read_png;
  if (bytes.starts_with("\xff\xd8\xff")) return read_jpeg;
  if (starts_with_any(bytes, {"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv})) return read_tiff;
  if (bytes.starts_with("BM")) return read_bmp;
  if (bytes.starts_with("GIF8")) return read_gif;
  if (bytes.size() > 12 && bytes.starts_with("RIFF") && bytes.substr(8, 4) == "WEBP") return read_webp;
  const bool is_pnm =
      starts_with_any(bytes, {"P1", "P2", "P3", "P4", "P5", "P6"}) && bytes.find_first_of(" \t\r\n#") == 2;
  return is_pnm ? read_pnm : nullptr;
}

bool is_metaimage(std::string_view bytes) {
  return starts_with_any(bytes, {"ObjectType", "NDims", "Comment ="});
}

bool is_nifti(std::string_view bytes) {
  return std::ranges::any_of(std::array{std::endian::little, std::endian::big}, [&](std::endian order) {
    const u32 header_size = number_at<u32>(bytes, 0, order);
    return header_size == 348 || header_size == 540;
  });
}

Result<Mask> read_array(std::string_view bytes) {
  if (bytes.starts_with("\x93NUMPY")) return read_npy(bytes);
  if (is_nifti(bytes)) return read_nifti(bytes);
  if (bytes.empty()) return Error{"it is empty"};
  if (bytes.starts_with("version https://git-lfs"))
    return Error{"it is a Git LFS pointer; run `git lfs pull`"};
  return Error{"it is not a PNG file, nor in another format that cuwhy reads"};
}

// Some tools paint a mask's labels into the alpha channel of a blank image.
bool varies_only_in_alpha(const Mask& mask, const u8* samples, size_t step) {
  if (mask.channels % 2 != 0) return false;
  const size_t stride = step * mask.channels;
  const size_t alpha = stride - step;
  const u8* end = samples + mask.size() * stride;
  bool varies = false;
  for (const u8* pixel = samples; pixel != end; pixel += stride) {
    if (std::memcmp(pixel, samples, alpha) != 0) return false;
    varies |= pixel[alpha] != samples[alpha];
  }
  return varies;
}

}  // namespace

bool Mask::has_grey_palette() const {
  for (size_t at = 0; at < palette.size(); ++at) {
    if (palette[at] != palette[at - at % 3]) return false;
  }
  return !palette.empty();
}

u64 Mask::size() const {
  u128 count = 1;
  for (const u64 length : shape) count = std::min<u128>(count * length, kLargestData + 1);
  return static_cast<u64>(count);
}

u64 Mask::bits_at(u64 offset) const {
  const std::string_view bytes(data + offset * width, width);
  switch (width) {
    case 1:
      return number_at<u8>(bytes, 0);
    case 2:
      return number_at<u16>(bytes, 0);
    case 4:
      return number_at<u32>(bytes, 0);
    default:
      return number_at<u64>(bytes, 0);
  }
}

Label Mask::value_of(u64 bits) const {
  if (through_palette) return number_at<u8>(palette, 3 * bits);
  const int unused = 64 - 8 * width;
  if (big_endian) bits = __builtin_bswap64(bits) >> unused;
  Label value = bits;
  if (element == Element::Signed) value = static_cast<i64>(bits << unused) >> unused;
  if (element == Element::Float) {
    if (width == 2) value = half_value(bits);
    if (width == 4) value = std::bit_cast<float>(static_cast<u32>(bits));
    if (width == 8) value = std::bit_cast<double>(bits);
  }
  if (slope == 1 && intercept == 0) return value;
  const double scaled = static_cast<double>(value) * slope + intercept;
  return is_quantised() && std::abs(scaled - std::round(scaled)) <= std::abs(slope) ? std::round(scaled) + 0
                                                                                    : scaled;
}

std::vector<i64> Mask::index_of(u64 offset) const {
  std::vector<i64> index(shape.size());
  for (size_t step = 0; step < shape.size(); ++step) {
    const size_t axis = column_major ? step : shape.size() - 1 - step;
    index[axis] = static_cast<i64>(offset % shape[axis]);
    offset /= shape[axis];
  }
  return index;
}

std::vector<u64> Mask::axes_in_memory() const {
  std::vector<u64> axes = shape;
  if (!column_major) std::ranges::reverse(axes);
  std::erase(axes, 1);
  axes.resize(std::max<size_t>(axes.size(), 2), 1);
  return axes;
}

Result<Mask> with_data(Mask mask, std::string_view bytes) {
  const u64 size = mask.size() * mask.width;
  if (size > kLargestData) return too_large();
  if (size > bytes.size()) return error("it is cut short: {} of {} bytes of data", bytes.size(), size);
  mask.data = bytes.data();
  return mask;
}

void merge_channels(Mask& mask, const u8* samples, size_t step, Buffer& buffer) {
  const u64 pixels = mask.size();
  const size_t stride = step * mask.channels;
  mask.in_alpha = varies_only_in_alpha(mask, samples, step);
  if (mask.in_alpha) samples += stride - step;
  bool grey = true;
  for (u64 pixel = 0; mask.channels >= 3 && !mask.in_alpha && grey && pixel < pixels; ++pixel) {
    const u8* sample = samples + pixel * stride;
    grey = sample[0] == sample[step] && sample[0] == sample[2 * step];
  }
  mask.element = grey ? Element::Unsigned : Element::Colour;
  mask.width = grey ? 1 : 4;
  u8* plane = buffer.reset(pixels * mask.width);
  for (u64 pixel = 0; pixel < pixels; ++pixel) {
    const u8* sample = samples + pixel * stride;
    if (grey) {
      plane[pixel] = sample[0];
    } else {
      const u32 colour = sample[0] << 16 | sample[step] << 8 | sample[2 * step];
      std::memcpy(plane + pixel * 4, &colour, 4);
    }
  }
  mask.data = reinterpret_cast<const char*>(plane);
}

std::string colour_text(Label colour) {
  const auto bits = static_cast<u32>(colour);
  return fmt::format("({}, {}, {})", bits >> 16, bits >> 8 & 255, bits & 255);
}

bool starts_as_mask(std::string_view head) {
  return image_reader_for(head) != nullptr || is_metaimage(head) || is_nifti(head) ||
         starts_with_any(head, {"\x93NUMPY", "NRRD", kHdf5Signature});
}

Result<Mask> read_mask(std::string_view bytes, const std::string& path, Workspace& workspace) {
  if (const ImageReader read = image_reader_for(bytes)) return read(bytes, workspace);
  if (bytes.starts_with("NRRD")) return read_nrrd(bytes, path, workspace);
  if (is_metaimage(bytes)) return read_metaimage(bytes, path, workspace);
  if (!bytes.starts_with("\x1f\x8b")) return read_array(bytes);
  const auto unpacked = gunzip(bytes, workspace.unpacked);
  if (!unpacked) return unpacked.error();
  return read_array(*unpacked);
}

}  // namespace cuwhy::data
