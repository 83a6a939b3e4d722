#include "core/binary/fatbin.h"

#include <lz4.h>
#include <zstd.h>

#include <array>
#include <cstring>

#include "core/support/text.h"

namespace cuwhy::binary {
namespace {

constexpr u32 kMagic = 0xBA55ED50;
constexpr u64 kLz4Flag = 0x2000;
constexpr u64 kZstdFlag = 0x8000;
constexpr u64 kExactFlag = 0x100000;
constexpr u64 kFamilyFlag = 0x200000;
// By Image::Compression. The formats cannot pack tighter.
constexpr std::array<u64, 3> kBestRatios = {1, 255, 1 << 15};

struct ContainerHeader {
  u32 magic;
  u16 version;
  u16 header_size;
  u64 body_size;
};

struct ImageHeader {
  u16 kind;
  u16 version;
  u32 header_size;
  u64 padded_size;
  u32 packed_size;
  u32 options_offset;
  u16 format_minor;
  u16 format_major;
  u32 arch;
  u32 name_offset;
  u32 name_size;
  u64 flags;
  u64 reserved;
  u64 unpacked_size;
};

template <class Header>
bool read_header(Bytes bytes, Header& header) {
  if (bytes.size() < sizeof header) return false;
  std::memcpy(&header, bytes.data(), sizeof header);
  return true;
}

Result<Image> describe_image(const ImageHeader& header, Bytes payload) {
  Image image{.kind = Image::Kind::Other, .arch = static_cast<int>(header.arch), .payload = payload};
  if (header.kind == 1) image.kind = Image::Kind::Ptx;
  if (header.kind == 2) image.kind = Image::Kind::MachineCode;
  if ((header.flags & kFamilyFlag) != 0) image.reach = Image::Reach::Family;
  if ((header.flags & kExactFlag) != 0) image.reach = Image::Reach::Exact;
  image.format_major = header.format_major;
  image.format_minor = header.format_minor;
  image.unpacked_size = payload.size();
  if ((header.flags & (kLz4Flag | kZstdFlag)) != 0) {
    if (header.packed_size > payload.size()) return error("an image's compressed data runs past its end");
    image.compression = (header.flags & kZstdFlag) != 0 ? Image::Compression::Zstd : Image::Compression::Lz4;
    image.payload = payload.first(header.packed_size);
    image.unpacked_size = header.unpacked_size;
  }
  return image;
}

}  // namespace

bool Image::serves(int gpu) const {
  if (reach == Reach::Exact) return arch == gpu;
  return arch <= gpu && (arch / 10 == gpu / 10 || (kind != Kind::MachineCode && reach == Reach::Usual));
}

const Image* Fatbin::best_ptx(int arch) const {
  const auto distance = [arch](const Image& image) {
    return std::pair(image.arch > arch, std::abs(i64{image.arch} - arch));
  };
  const Image* best = nullptr;
  for (const Image& image : images) {
    if (image.kind == Image::Kind::Ptx && (best == nullptr || distance(image) < distance(*best)))
      best = &image;
  }
  return best;
}

bool is_fatbin(Bytes bytes) {
  u32 magic = 0;
  return read_header(bytes, magic) && magic == kMagic;
}

Result<Fatbin> read_fatbin(Bytes bytes) {
  ContainerHeader container{};
  if (!read_header(bytes, container) || container.magic != kMagic) {
    return error("it does not start like a fat binary");
  }
  if (container.header_size < sizeof container || container.header_size > bytes.size() ||
      container.body_size > bytes.size() - container.header_size) {
    return error("it claims {}, more than there are", byte_size(container.body_size));
  }
  Fatbin fatbin{.size = container.header_size + container.body_size};
  for (Bytes rest = bytes.subspan(container.header_size, container.body_size); !rest.empty();) {
    ImageHeader header{};
    if (!read_header(rest, header) || header.header_size < sizeof header ||
        header.header_size > rest.size() || header.padded_size > rest.size() - header.header_size) {
      return error("image {} runs past the end of the fat binary", fatbin.images.size() + 1);
    }
    auto image = describe_image(header, rest.subspan(header.header_size, header.padded_size));
    if (!image) return image.error();
    image->register_limit =
        register_limit_in({reinterpret_cast<const char*>(rest.data()), header.header_size});
    fatbin.images.push_back(*image);
    rest = rest.subspan(header.header_size + header.padded_size);
  }
  return fatbin;
}

Result<std::string> unpack(const Image& image) {
  if (image.unpacked_size > kLargestPtx || image.payload.size() > kLargestPtx) {
    return error("it unpacks to {}, and the limit is {}", byte_size(image.unpacked_size),
                 byte_size(kLargestPtx));
  }
  const Error damaged{"its compressed data is damaged"};
  if (image.unpacked_size > image.payload.size() * kBestRatios.at(static_cast<size_t>(image.compression)))
    return damaged;
  const auto* packed = reinterpret_cast<const char*>(image.payload.data());
  std::string text(image.unpacked_size, '\0');
  size_t produced = text.size();
  switch (image.compression) {
    case Image::Compression::None:
      text.assign(packed, image.payload.size());
      break;
    case Image::Compression::Lz4:
      produced = LZ4_decompress_safe(packed, text.data(), static_cast<int>(image.payload.size()),
                                     static_cast<int>(text.size()));
      break;
    case Image::Compression::Zstd:
      produced = ZSTD_decompress(text.data(), text.size(), packed, image.payload.size());
      break;
  }
  if (produced != text.size()) return damaged;
  if (image.kind == Image::Kind::Ptx) text.resize(text.find_last_not_of('\0') + 1);
  return text;
}

}  // namespace cuwhy::binary
