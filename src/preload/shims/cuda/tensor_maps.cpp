// Tensor maps, checked as cuda.h says of cuTensorMapEncodeTiled.
#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "preload/shims/entry.h"
#include "virtual_gpu/device/profile.h"
#include "virtual_gpu/engine/tensor_map.h"

namespace cuwhy::shims {
namespace {

using namespace device;
using engine::TensorMap;

Status check_places(const void* out, u64 address) {
  if (profile().arch < 90)
    return refuse_argument("needs a GPU of architecture 9.0 or later", Status::NotSupported);
  if (out == nullptr) return refuse_argument("was given a null pointer for its result");
  if (address % 16 != 0) return refuse_argument("was given a tensor whose address is no multiple of 16");
  return Status::Success;
}

DRIVER(Gpu, cuTensorMapEncodeTiled,
       (void* out, u32 type, u32 rank, u64 address, const u64* sizes, const u64* strides, const u32* box,
        const u32* steps, u32 interleave, u32 swizzle, u32 /*promotion*/, u32 fill)) {
  using enum TensorMap::Type;
  constexpr std::array kTypes = {U8,  U16, U32,  S32,        U64,  S64,        F16,
                                 F32, F64, BF16, F32Flushed, TF32, TF32Flushed};
  constexpr u32 kWithLargeAtoms = 4;
  CUWHY_TRY(check_places(out, address));
  if (type >= kTypes.size() || interleave != 0 || swizzle > kWithLargeAtoms)
    return unsupported("for interleaved tensors, elements of under a byte, or this swizzle");
  if (rank - 1 >= TensorMap::kMostAxes)
    return refuse_argument(fmt::format("was given a rank of {}, and takes 1 to 5", rank));
  if (sizes == nullptr || box == nullptr || steps == nullptr || (strides == nullptr && rank > 1))
    return refuse_argument("was given a null pointer");
  TensorMap map{.address = address,
                .last_axis = static_cast<u8>(rank - 1),
                .type = kTypes.at(type),
                .swizzle = static_cast<u8>(std::min(swizzle, 3U)),
                .swizzle_atom = swizzle == kWithLargeAtoms,
                .fills_with_nan = fill != 0};
  for (u32 axis = 0; axis < rank; ++axis) {
    if (sizes[axis] - 1 >= u64{1} << 32 || box[axis] - 1 >= 256 || steps[axis] - 1 >= 8) {
      return refuse_argument(
          fmt::format("was given a size of {}, a box of {} and a step of {} for axis {}; they run from 1 to "
                      "2^32, 256 and 8",
                      sizes[axis], box[axis], steps[axis], axis));
    }
    map.sizes.at(axis) = std::min<u64>(sizes[axis], ~0U);
    map.box.at(axis) = box[axis];
    map.steps.at(axis) = steps[axis];
    if (axis == 0) continue;
    const u64 stride = map.strides.at(axis - 1) = strides[axis - 1];
    if (stride % 16 != 0 || stride >= u64{1} << 40)
      return refuse_argument(
          fmt::format("was given a stride of {} bytes, and takes multiples of 16 below 2^40", stride));
  }
  const u32 row_bytes = box[0] * TensorMap::kTypeSizes.at(map.type);
  if (row_bytes % 16 != 0 || (swizzle != 0 && row_bytes > 16U << map.swizzle))
    return refuse_argument(fmt::format(
        "was given a box with rows of {} bytes; they must be a multiple of 16, and fit in the swizzle",
        row_bytes));
  std::memcpy(std::memset(out, 0, TensorMap::kBytes), &map, sizeof map);
  return Status::Success;
}

DRIVER(Gpu, cuTensorMapReplaceAddress, (void* map, u64 address)) {
  CUWHY_TRY(check_places(map, address));
  std::memcpy(static_cast<u8*>(map) + offsetof(TensorMap, address), &address, sizeof address);
  return Status::Success;
}

}  // namespace
}  // namespace cuwhy::shims
