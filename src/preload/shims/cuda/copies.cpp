#include "preload/shims/abi.h"
#include "preload/shims/entry.h"
#include "virtual_gpu/device/copy.h"
#include "virtual_gpu/device/registry.h"
#include "virtual_gpu/device/stream.h"

namespace cuwhy::shims {
namespace {

using namespace device;

// From a function that takes a stream and a completion first, the two entry points of a copy.
template <auto function>
struct Forms;

template <class... Args, Status (*function)(Handle, Completion, Args...)>
struct Forms<function> {
  static Status now(Args... args) { return function(kDefaultStream, Completion::BeforeReturn, args...); }
  static Status later(Args... args, Handle stream) { return function(stream, Completion::InStream, args...); }
};

#define RUNTIME_FORMS(name, function)              \
  RUNTIME_IS(Context, name, Forms<function>::now); \
  RUNTIME_IS(Context, name##Async, Forms<function>::later)
#define DRIVER_FORMS(name, async_name, function)  \
  DRIVER_IS(Context, name, Forms<function>::now); \
  DRIVER_IS(Context, async_name, Forms<function>::later)

Status check_kind(int kind) {
  if (kind >= 0 && kind <= abi::kLastCopyKind) return Status::Success;
  return refuse_argument(fmt::format("was given {} as its direction", kind), Status::InvalidMemcpyDirection);
}

Status copy_bytes(Handle stream, Completion completion, u64 to, u64 from, u64 size) {
  return copy({to}, {from}, {size}, stream, completion);
}
DRIVER_FORMS(cuMemcpy, cuMemcpyAsync, copy_bytes);
DRIVER_FORMS(cuMemcpyHtoD_v2, cuMemcpyHtoDAsync_v2, copy_bytes);
DRIVER_FORMS(cuMemcpyDtoH_v2, cuMemcpyDtoHAsync_v2, copy_bytes);
DRIVER_FORMS(cuMemcpyDtoD_v2, cuMemcpyDtoDAsync_v2, copy_bytes);

Status copy_1d(Handle stream, Completion completion, u64 to, u64 from, u64 size, int kind) {
  CUWHY_TRY(check_kind(kind));
  return copy_bytes(stream, completion, to, from, size);
}
RUNTIME_FORMS(cudaMemcpy, copy_1d);

Status copy_peer(Handle stream, Completion completion, u64 to, int to_device, u64 from, int from_device,
                 u64 size) {
  CUWHY_TRY(check_device(to_device));
  CUWHY_TRY(check_device(from_device));
  return copy_bytes(stream, completion, to, from, size);
}
RUNTIME_FORMS(cudaMemcpyPeer, copy_peer);

Status copy_contexts(Handle stream, Completion completion, u64 to, Handle /*to_context*/, u64 from,
                     Handle /*from_context*/, u64 size) {
  return copy_bytes(stream, completion, to, from, size);
}
DRIVER_FORMS(cuMemcpyPeer, cuMemcpyPeerAsync, copy_contexts);

Status copy_2d(Handle stream, Completion completion, u64 to, u64 to_pitch, u64 from, u64 from_pitch,
               u64 width, u64 rows, int kind) {
  CUWHY_TRY(check_kind(kind));
  return copy({to, to_pitch}, {from, from_pitch}, {width, rows}, stream, completion);
}
RUNTIME_FORMS(cudaMemcpy2D, copy_2d);

Region region_of(const abi::DriverCopy2dSide& side) {
  return Region{side.memory_type == abi::DriverCopy2dSide::kHost ? side.host : side.device, side.pitch}
      .moved_by(side.x, side.y);
}

Status driver_copy_2d(Handle stream, Completion completion, const abi::DriverCopy2d* request) {
  if (request == nullptr) return refuse_argument("was given a null pointer");
  constexpr int kArray = abi::DriverCopy2dSide::kArray;
  if (request->from.memory_type == kArray || request->to.memory_type == kArray)
    return unsupported("for CUDA arrays");
  return copy(region_of(request->to), region_of(request->from), {request->width, request->rows}, stream,
              completion);
}
DRIVER_FORMS(cuMemcpy2D_v2, cuMemcpy2DAsync_v2, driver_copy_2d);
DRIVER_IS(Context, cuMemcpy2DUnaligned_v2, Forms<driver_copy_2d>::now);

Region region_of(const abi::PitchedPointer& pointer) {
  return {pointer.address, pointer.pitch, pointer.pitch * pointer.rows};
}

Region region_of(const abi::Copy3dSide& side) {
  return region_of(side.pointer).moved_by(side.position.x, side.position.y, side.position.z);
}

template <class Request>
Status copy_3d(Handle stream, Completion completion, const Request* request) {
  if (request == nullptr) return refuse_argument("was given a null pointer");
  if (request->from.array != nullptr || request->to.array != nullptr) return unsupported("for CUDA arrays");
  const auto [width, rows, slices] = request->extent;
  return copy(region_of(request->to), region_of(request->from), {width, rows, slices}, stream, completion);
}
RUNTIME_FORMS(cudaMemcpy3D, copy_3d<abi::Copy3d>);
RUNTIME_FORMS(cudaMemcpy3DPeer, copy_3d<abi::Copy3dPeer>);

Status copy_to_symbol(Handle stream, Completion completion, const void* symbol, u64 from, u64 size,
                      u64 offset, int kind) {
  memory::Extent variable;
  CUWHY_TRY(find_variable(&variable, symbol));
  return copy_1d(stream, completion, variable.address + offset, from, size, kind);
}
RUNTIME_FORMS(cudaMemcpyToSymbol, copy_to_symbol);

Status copy_from_symbol(Handle stream, Completion completion, u64 to, const void* symbol, u64 size,
                        u64 offset, int kind) {
  memory::Extent variable;
  CUWHY_TRY(find_variable(&variable, symbol));
  return copy_1d(stream, completion, to, variable.address + offset, size, kind);
}
RUNTIME_FORMS(cudaMemcpyFromSymbol, copy_from_symbol);

template <u64 memory::Extent::*field>
Status about_symbol(u64* out, const void* symbol) {
  memory::Extent variable;
  CUWHY_TRY(find_variable(&variable, symbol));
  return give(out, variable.*field);
}
RUNTIME_IS(Context, cudaGetSymbolAddress, about_symbol<&memory::Extent::address>);
RUNTIME_IS(Context, cudaGetSymbolSize, about_symbol<&memory::Extent::size>);

template <class Value>
Status fill_2d(Handle stream, Completion completion, u64 to, u64 pitch, Value value, u64 count, u64 rows) {
  u64 width = 0;
  if (__builtin_mul_overflow(count, sizeof value, &width)) width = ~u64{0};
  return fill({to, pitch}, {width, rows}, value, sizeof value, stream, completion);
}
RUNTIME_FORMS(cudaMemset2D, fill_2d<u8>);
DRIVER_FORMS(cuMemsetD2D8_v2, cuMemsetD2D8Async, fill_2d<u8>);
DRIVER_FORMS(cuMemsetD2D16_v2, cuMemsetD2D16Async, fill_2d<u16>);
DRIVER_FORMS(cuMemsetD2D32_v2, cuMemsetD2D32Async, fill_2d<u32>);

template <class Value>
Status fill_1d(Handle stream, Completion completion, u64 to, Value value, u64 count) {
  return fill_2d(stream, completion, to, 0, value, count, 1);
}
RUNTIME_FORMS(cudaMemset, fill_1d<u8>);
DRIVER_FORMS(cuMemsetD8_v2, cuMemsetD8Async, fill_1d<u8>);
DRIVER_FORMS(cuMemsetD16_v2, cuMemsetD16Async, fill_1d<u16>);
DRIVER_FORMS(cuMemsetD32_v2, cuMemsetD32Async, fill_1d<u32>);

Status fill_3d(Handle stream, Completion completion, abi::PitchedPointer to, u8 value, abi::Triple extent) {
  return fill(region_of(to), {extent.x, extent.y, extent.z}, value, sizeof value, stream, completion);
}
RUNTIME_FORMS(cudaMemset3D, fill_3d);

Status write_value(Handle stream, u64 to, u32 value) {
  return fill({to}, {sizeof value}, value, sizeof value, stream, Completion::InStream);
}
DRIVER_IS(Context, cuStreamWriteValue32, write_value);
DRIVER_IS(Context, cuStreamWriteValue32_v2, write_value);

}  // namespace
}  // namespace cuwhy::shims
