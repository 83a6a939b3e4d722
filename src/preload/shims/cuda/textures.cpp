// CUDA arrays, and texture and surface objects.
#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "preload/shims/cuda/arrays.h"
#include "virtual_gpu/device/allocation.h"
#include "virtual_gpu/device/call_site.h"
#include "virtual_gpu/device/scheduler.h"
#include "virtual_gpu/engine/texture.h"

namespace cuwhy::shims {
namespace {

using namespace device;
using engine::Texture;

struct Array {
  Texture texels;
  abi::ChannelFormat format;
  abi::Triple extent;  // As it was asked for.
  unsigned flags = 0;
};

auto& arrays = *new HandleTable<Array>("an array");

Status set_format(Texture& texture, const abi::ChannelFormat& format) {
  if (format.kind < 0 || format.kind > Texture::Float)
    return unsupported("for normalised, compressed or video formats");
  const int bits = format.bits[0];
  const auto channels = std::ranges::count(format.bits, bits);
  if ((bits != 8 && bits != 16 && bits != 32) || channels == 3 ||
      std::count(format.bits.begin() + channels, format.bits.end(), 0) != 4 - channels)
    return refuse_argument("needs a format of 1, 2 or 4 equal channels, of 8, 16 or 32 bits");
  texture.channels = channels;
  texture.channel_bytes = bits / 8;
  texture.kind = format.kind;
  return Status::Success;
}

Status set_size(Texture& texture, u64 width, u64 rows, u64 slices) {
  if (width - 1 >= u64{1} << 31 || rows - 1 >= 1 << 16 || slices - 1 >= 1 << 15)
    return refuse_argument(fmt::format("was given a size of {} by {} by {}", width, rows, slices));
  texture.size = {static_cast<u32>(width), static_cast<u32>(rows), static_cast<u32>(slices)};
  texture.pitch = width * texture.texel_bytes();
  return Status::Success;
}

RUNTIME(Context, cudaMalloc3DArray,
        (Handle * out, const abi::ChannelFormat* format, abi::Triple extent, unsigned flags)) {
  if (out == nullptr || format == nullptr) return refuse_argument("was given a null pointer");
  Array array{.format = *format, .extent = extent, .flags = flags};
  Texture& texels = array.texels;
  CUWHY_TRY(set_format(texels, *format));
  CUWHY_TRY(set_size(texels, extent.x, std::max<u64>(extent.y, 1), std::max<u64>(extent.z, 1)));
  u64 size = 0;
  if (__builtin_mul_overflow(texels.pitch, u64{texels.size[1]} * texels.size[2], &size)) size = ~u64{0};
  CUWHY_TRY(allocate(&texels.address, memory::Kind::Device, size));
  return arrays.add(std::make_shared<Array>(array), out);
}

RUNTIME(Context, cudaMallocArray,
        (Handle * out, const abi::ChannelFormat* format, u64 width, u64 rows, unsigned flags)) {
  return cudaMalloc3DArray_0(out, format, {width, rows, 0}, flags);
}

RUNTIME(Cleanup, cudaFreeArray, (Handle array)) {
  if (array == 0) return Status::Success;
  const auto found = arrays.find(array);
  if (!found) return Status::InvalidResourceHandle;
  CUWHY_TRY(free_device_memory(found->texels.address));
  return arrays.remove(array);
}

RUNTIME(Context, cudaArrayGetInfo,
        (abi::ChannelFormat * format, abi::Triple* extent, unsigned* flags, Handle array)) {
  const auto found = arrays.find(array);
  if (!found) return Status::InvalidResourceHandle;
  if (format != nullptr) *format = found->format;
  if (extent != nullptr) *extent = found->extent;
  if (flags != nullptr) *flags = found->flags;
  return Status::Success;
}

RUNTIME(Context, cudaGetChannelDesc, (abi::ChannelFormat * format, Handle array)) {
  return cudaArrayGetInfo_0(format, nullptr, nullptr, array);
}

Status describe_texels(Texture& texture, const abi::Resource* resource) {
  if (resource == nullptr) return refuse_argument("was given no resource");
  if (resource->type == abi::Resource::kMipmaps)
    return unsupported("for mipmaps", "use a texture with one level");
  if (resource->type == abi::Resource::kArray) {
    const auto array = arrays.find(resource->address);
    return array ? give(&texture, array->texels) : Status::InvalidResourceHandle;
  }
  texture.address = resource->address;
  CUWHY_TRY(set_format(texture, resource->format));
  if (resource->type == abi::Resource::kLinear)
    return set_size(texture, resource->width / texture.texel_bytes(), 1, 1);
  CUWHY_TRY(set_size(texture, resource->width, resource->rows, 1));
  if (resource->pitch < texture.pitch || resource->pitch % 32 != 0)
    return refuse_argument(fmt::format(
        "was given a pitch of {}, which must hold a row and be a multiple of 32", resource->pitch));
  return give(&texture.pitch, resource->pitch);
}

Status publish(u64* out, const Texture& texture) {
  if (out == nullptr) return refuse_argument("was given a null pointer for its result");
  const auto extent = machine().memory.allocate(memory::Kind::Constant, this_thread().device, sizeof texture,
                                                current_stack());
  if (!extent) return Status::MemoryAllocation;
  std::memcpy(extent->data, &texture, sizeof texture);
  return give(out, extent->address);
}

RUNTIME(Context, cudaCreateTextureObject,
        (u64 * out, const abi::Resource* resource, const abi::Sampling* sampling, const void* view)) {
  if (sampling == nullptr) return refuse_argument("was given no description of its sampling");
  if (view != nullptr || sampling->is_srgb != 0) return unsupported("for resource views and sRGB");
  Texture texture;
  CUWHY_TRY(describe_texels(texture, resource));
  texture.scales_values = sampling->scales_values != 0 && texture.kind != Texture::Float;
  if (resource->type == abi::Resource::kLinear) return publish(out, texture);
  if (sampling->interpolates != 0 && texture.kind != Texture::Float && texture.scales_values == 0)
    return refuse_argument("cannot filter a texture that returns integers");
  texture.interpolates = sampling->interpolates != 0;
  texture.scales_coordinates = sampling->scales_coordinates != 0;
  std::ranges::copy(sampling->edges, texture.edges.begin());
  texture.border = sampling->border;
  return publish(out, texture);
}

RUNTIME(Context, cudaCreateSurfaceObject, (u64 * out, const abi::Resource* resource)) {
  Texture surface;
  CUWHY_TRY(describe_texels(surface, resource));
  return resource->type == abi::Resource::kArray ? publish(out, surface) : refuse_argument("needs an array");
}

Status destroy_object(u64 object) {
  if (object == 0) return Status::Success;
  const memory::Extent extent = allocation_at(object);
  if (extent.address != object || extent.kind != memory::Kind::Constant || extent.size != sizeof(Texture))
    return refuse_argument("was given an object that was destroyed, or never created");
  if (!busy_streams().empty()) wait_for_device(extent.device);
  machine().memory.free(object, current_stack());
  return Status::Success;
}
BOTH_ARE(Cleanup, cudaDestroyTextureObject, cuTexObjectDestroy, destroy_object);
BOTH_ARE(Cleanup, cudaDestroySurfaceObject, cuSurfObjectDestroy, destroy_object);

// The driver says the same in structures of its own.
struct DriverFormat {
  u32 code;  // 1 to 3 unsigned and 8 to 10 signed, by size; 0x10 for halves and 0x20 for floats.
  u32 channels;

  abi::ChannelFormat translated() const {
    const bool is_integer = code < 0x10 && code - 1 < 10 && (code < 4 || code >= 8);
    abi::ChannelFormat format{.kind = is_integer ? (code < 4 ? Texture::Unsigned : Texture::Signed)
                                      : code == 0x10 || code == 0x20 ? Texture::Float
                                                                     : -1};
    std::fill_n(format.bits.begin(), std::min(channels, 4U),
                is_integer ? (code < 4 ? 4 << code : 8 << (code - 8)) : code);
    return format;
  }
};

struct DriverArray {
  u64 width;
  u64 rows;
  DriverFormat format;
};

struct DriverArray3d {
  abi::Triple extent;
  DriverFormat format;
  unsigned flags;
};

struct DriverResource {
  abi::Resource::Type type;
  u64 address;
  DriverFormat format;
  u64 width;
  u64 rows;
  u64 pitch;

  abi::Resource translated() const { return {type, address, format.translated(), width, rows, pitch}; }
};

struct DriverSampling {
  enum Flag : u8 { kReadsIntegers = 1, kScalesCoordinates = 2, kSrgb = 0x10 };
  std::array<int, 3> edges;
  int interpolates;
  unsigned flags;
  std::array<u32, 5> for_mipmaps;
  std::array<u32, 4> border;
};

DRIVER(Context, cuArray3DCreate_v2, (Handle * out, const DriverArray3d* array)) {
  if (array == nullptr) return refuse_argument("was given a null pointer");
  const abi::ChannelFormat format = array->format.translated();
  return cudaMalloc3DArray_0(out, &format, array->extent, array->flags);
}

DRIVER(Context, cuArrayCreate_v2, (Handle * out, const DriverArray* array)) {
  if (array == nullptr) return refuse_argument("was given a null pointer");
  const abi::ChannelFormat format = array->format.translated();
  return cudaMallocArray_0(out, &format, array->width, array->rows, 0);
}
DRIVER_IS(Cleanup, cuArrayDestroy, cudaFreeArray_0);

DRIVER(Context, cuTexObjectCreate,
       (u64 * out, const DriverResource* given, const DriverSampling* how, const void* view)) {
  if (given == nullptr || how == nullptr) return refuse_argument("was given a null pointer");
  const abi::Resource resource = given->translated();
  Texture texels;
  CUWHY_TRY(describe_texels(texels, &resource));
  const abi::Sampling sampling{
      .edges = how->edges,
      .interpolates = how->interpolates,
      .scales_values = (how->flags & DriverSampling::kReadsIntegers) == 0 && texels.channel_bytes < 4,
      .is_srgb = (how->flags & DriverSampling::kSrgb) != 0,
      .border = how->border,
      .scales_coordinates = (how->flags & DriverSampling::kScalesCoordinates) != 0};
  return cudaCreateTextureObject_0(out, &resource, &sampling, view);
}

DRIVER(Context, cuSurfObjectCreate, (u64 * out, const DriverResource* given)) {
  if (given == nullptr) return refuse_argument("was given a null pointer");
  const abi::Resource resource = given->translated();
  return cudaCreateSurfaceObject_0(out, &resource);
}

}  // namespace

Status array_region(Region* out, Handle array, abi::Triple at, Shape shape) {
  const auto found = arrays.find(array);
  if (!found) return Status::InvalidResourceHandle;
  const Texture& texels = found->texels;
  const auto fits = [](u64 start, u64 count, u64 size) { return start <= size && count <= size - start; };

  const u64 widest =
      shape.rows == 0 ? texels.pitch * (texels.size[1] - std::min<u64>(at.y, texels.size[1])) : texels.pitch;
  if (!fits(at.x, shape.width, widest) || !fits(at.y, shape.rows, texels.size[1]) ||
      !fits(at.z, shape.slices, texels.size[2])) {
    return refuse_argument(fmt::format("was given a region that leaves its array of {} bytes by {} by {}",
                                       texels.pitch, texels.size[1], texels.size[2]));
  }
  return give(out, Region{texels.row_at(at.y, at.z) + at.x, texels.pitch, texels.pitch * texels.size[1]});
}

Status array_element_bytes(u64* out, Handle array) {
  const auto found = arrays.find(array);
  return found ? give(out, found->texels.texel_bytes()) : Status::InvalidResourceHandle;
}

}  // namespace cuwhy::shims
