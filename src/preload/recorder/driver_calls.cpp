// The driver's entry points that we stand in front of.
#include "preload/recorder/configured_launch.h"
#include "preload/recorder/driver_lookup.h"
#include "preload/recorder/guard/calls.h"
#include "preload/recorder/guard/copies.h"
#include "preload/recorder/primary_contexts.h"

namespace cuwhy::recorder {
namespace {

// A cooperative launch is the one that takes no `extra`.
template <class... Extra>
int launch(DriverFunction& real, bool per_thread, const void* function, Dim3 grid, Dim3 block, u32 shared,
           Handle stream, void** arguments, Extra... extra) {
  Work work{Kind::Kernel,
            driver_kernel(function),
            explicit_stream(stream, per_thread),
            grid,
            block,
            shared,
            arguments,
            extra...};
  work.cooperative = sizeof...(extra) == 0;
  return watch(work, [&] {
    return real(function, grid[0], grid[1], grid[2], block[0], block[1], block[2], shared, stream, arguments,
                extra...);
  });
}

}  // namespace

#define CUWHY_HOOK(name, parameters)          \
  namespace {                                 \
  constinit DriverFunction real##name(#name); \
  }                                           \
  CUWHY_INTERPOSED int name parameters

// These may be the first to tell of a fault. They take at most four integers or pointers.
#define CUWHY_WAIT(name) \
  CUWHY_HOOK(name, (u64 a, u64 b, u64 c, u64 d)) { return after_wait(#name, real##name(a, b, c, d)); }

// These take at most five.
#define CUWHY_THEN(name, after) \
  CUWHY_HOOK(name, (u64 a, u64 b, u64 c, u64 d, u64 e)) { return after(real##name(a, b, c, d, e)); }

// Those without a stream ignore it.
#define CUWHY_COPY(name, in_stream)                                                             \
  CUWHY_HOOK(name, (u64 to, u64 from, u64 size, Handle stream)) {                               \
    return after_copy(#name, copy_guarded({#name, to, from, size, in_stream},                   \
                                          [&] { return real##name(to, from, size, stream); })); \
  }

#define CUWHY_FILL(name, bits, in_stream)                                                         \
  CUWHY_HOOK(name, (u64 to, u64 value, u64 count, Handle stream)) {                               \
    return after_wait(#name, copy_guarded({#name, to, 0, count * ((bits) / 8), in_stream},        \
                                          [&] { return real##name(to, value, count, stream); })); \
  }

#define CUWHY_FILLS(bits, suffix, async_suffix, per_thread) \
  CUWHY_FILL(cuMemsetD##bits##_v2##suffix, bits, 0)         \
  CUWHY_FILL(cuMemsetD##bits##Async##async_suffix, bits, explicit_stream(stream, per_thread))

#define CUWHY_COPIES(suffix, async_suffix, per_thread)                                \
  CUWHY_COPY(cuMemcpy##suffix, 0)                                                     \
  CUWHY_COPY(cuMemcpyHtoD_v2##suffix, 0)                                              \
  CUWHY_COPY(cuMemcpyDtoH_v2##suffix, 0)                                              \
  CUWHY_COPY(cuMemcpyDtoD_v2##suffix, 0)                                              \
  CUWHY_COPY(cuMemcpyAsync##async_suffix, explicit_stream(stream, per_thread))        \
  CUWHY_COPY(cuMemcpyHtoDAsync_v2##async_suffix, explicit_stream(stream, per_thread)) \
  CUWHY_COPY(cuMemcpyDtoHAsync_v2##async_suffix, explicit_stream(stream, per_thread)) \
  CUWHY_COPY(cuMemcpyDtoDAsync_v2##async_suffix, explicit_stream(stream, per_thread)) \
  CUWHY_FILLS(8, suffix, async_suffix, per_thread)                                    \
  CUWHY_FILLS(16, suffix, async_suffix, per_thread)                                   \
  CUWHY_FILLS(32, suffix, async_suffix, per_thread)

#define CUWHY_WITH_STREAM_KIND(suffix, per_thread)                                                          \
  CUWHY_HOOK(cuLaunchKernel##suffix, (const void* function, u32 gx, u32 gy, u32 gz, u32 bx, u32 by, u32 bz, \
                                      u32 shared, Handle stream, void** arguments, void** extra)) {         \
    return launch(realcuLaunchKernel##suffix, per_thread, function, {gx, gy, gz}, {bx, by, bz}, shared,     \
                  stream, arguments, extra);                                                                \
  }                                                                                                         \
  CUWHY_HOOK(cuLaunchCooperativeKernel##suffix,                                                             \
             (const void* function, u32 gx, u32 gy, u32 gz, u32 bx, u32 by, u32 bz, u32 shared,             \
              Handle stream, void** arguments)) {                                                           \
    return launch(realcuLaunchCooperativeKernel##suffix, per_thread, function, {gx, gy, gz}, {bx, by, bz},  \
                  shared, stream, arguments);                                                               \
  }                                                                                                         \
  CUWHY_HOOK(cuLaunchKernelEx##suffix, (const shims::abi::LaunchConfig<u32>* config, const void* function,  \
                                        void** arguments, void** extra)) {                                  \
    const auto call = [&] { return realcuLaunchKernelEx##suffix(config, function, arguments, extra); };     \
    if (config == nullptr) return call();                                                                   \
    return watch(configured_work(*config, driver_kernel(function), per_thread, arguments, extra), call);    \
  }                                                                                                         \
  CUWHY_HOOK(cuGraphLaunch##suffix, (Handle graph, Handle stream)) {                                        \
    return watch(named_work(Kind::Graph, "cuGraphLaunch", explicit_stream(stream, per_thread)),             \
                 [&] { return realcuGraphLaunch##suffix(graph, stream); });                                 \
  }                                                                                                         \
  CUWHY_HOOK(cuMemAllocAsync##suffix, (u64 * out, u64 size, Handle stream)) {                               \
    return allocate_guarded(out, size, explicit_stream(stream, per_thread),                                 \
                            [&] { return realcuMemAllocAsync##suffix(out, size, stream); });                \
  }                                                                                                         \
  CUWHY_HOOK(cuMemAllocFromPoolAsync##suffix, (u64 * out, u64 size, Handle pool, Handle stream)) {          \
    return allocate_in_pool(out, size, pool, explicit_stream(stream, per_thread),                           \
                            [&] { return realcuMemAllocFromPoolAsync##suffix(out, size, pool, stream); });  \
  }                                                                                                         \
  CUWHY_HOOK(cuMemFreeAsync##suffix, (u64 address, Handle stream)) {                                        \
    return free_guarded(address, explicit_stream(stream, per_thread),                                       \
                        [&] { return realcuMemFreeAsync##suffix(address, stream); });                       \
  }                                                                                                         \
  CUWHY_HOOK(cuStreamBeginCapture_v2##suffix, (Handle stream, int mode)) {                                  \
    return begin_capture([&] { return realcuStreamBeginCapture_v2##suffix(stream, mode); });                \
  }                                                                                                         \
  CUWHY_HOOK(cuStreamBeginCaptureToGraph##suffix, (u64 a, u64 b, u64 c, u64 d, u64 e, u64 f)) {             \
    return begin_capture([&] { return realcuStreamBeginCaptureToGraph##suffix(a, b, c, d, e, f); });        \
  }                                                                                                         \
  CUWHY_HOOK(cuStreamEndCapture##suffix, (Handle stream, Handle * graph)) {                                 \
    return after_end_of_capture(realcuStreamEndCapture##suffix(stream, graph));                             \
  }                                                                                                         \
  CUWHY_WAIT(cuStreamSynchronize##suffix)                                                                   \
  CUWHY_WAIT(cuStreamQuery##suffix)

CUWHY_WITH_STREAM_KIND(, false)
CUWHY_WITH_STREAM_KIND(_ptsz, true)
CUWHY_WAIT(cuCtxSynchronize)
CUWHY_WAIT(cuCtxSynchronize_v2)
CUWHY_WAIT(cuEventSynchronize)
CUWHY_WAIT(cuEventQuery)
CUWHY_COPIES(, , false)
CUWHY_COPIES(_ptds, _ptsz, true)
CUWHY_THEN(cuMemAllocManaged, after_unguarded_allocation)
CUWHY_THEN(cuMemAllocPitch_v2, after_unguarded_allocation)
CUWHY_THEN(cuMemMap, after_unguarded_allocation)
CUWHY_THEN(cuCtxEnablePeerAccess, after_granting_peers)
CUWHY_THEN(cuMemPoolSetAccess, after_granting_peers)

CUWHY_HOOK(cuCtxDestroy_v2, (Handle context)) {
  return noticed("cuCtxDestroy_v2",
                 end_contexts({.handle = context}, [&] { return realcuCtxDestroy_v2(context); }));
}

CUWHY_HOOK(cuDevicePrimaryCtxReset_v2, (int device)) {
  return noticed("cuDevicePrimaryCtxReset_v2",
                 end_contexts({.device = device}, [&] { return realcuDevicePrimaryCtxReset_v2(device); }));
}

CUWHY_HOOK(cuDevicePrimaryCtxRetain, (Handle * context, int device)) {
  note_retain(device);
  return realcuDevicePrimaryCtxRetain(context, device);
}

// A video decoder may release it for each file, so only the last release waits.
CUWHY_HOOK(cuDevicePrimaryCtxRelease_v2, (int device)) {
  const Release release = note_release(device);
  if (release == Release::Last) finish_launches({.device = device});
  const int result = realcuDevicePrimaryCtxRelease_v2(device);
  if (release != Release::NotLast) doubt_contexts({.device = device});
  return noticed("cuDevicePrimaryCtxRelease_v2", result);
}

CUWHY_HOOK(cuMemAlloc_v2, (u64 * out, u64 size)) {
  return allocate_guarded(out, size, 0, [&] { return realcuMemAlloc_v2(out, size); });
}

CUWHY_HOOK(cuMemFree_v2, (u64 address)) {
  return free_guarded(address, 0, [&] { return realcuMemFree_v2(address); });
}

CUWHY_HOOK(cuMemGetAddressRange_v2, (u64 * start, u64* size, u64 pointer)) {
  const std::optional<Extent> slot = guarded_extent(pointer);
  if (!slot || slot->is_freed) return realcuMemGetAddressRange_v2(start, size, pointer);
  if (start != nullptr) *start = slot->address;
  if (size != nullptr) *size = slot->size;
  return 0;
}

CUWHY_HOOK(cuIpcGetMemHandle, (void* handle, u64 address)) {
  return refuses_to_share(address) ? kNotSupported : realcuIpcGetMemHandle(handle, address);
}

CUWHY_HOOK(cuModuleLoad, (Handle * module, const char* path)) {
  const int result = realcuModuleLoad(module, path);
  if (result == 0) note_loaded_file(*module, path);
  return result;
}

CUWHY_HOOK(cuModuleLoadData, (Handle * module, const void* image)) {
  const int result = realcuModuleLoadData(module, image);
  if (result == 0) note_loaded_module(*module, image);
  return result;
}

CUWHY_HOOK(cuModuleLoadDataEx, (Handle * module, const void* image, u32 count, void* options, void* values)) {
  const int result = realcuModuleLoadDataEx(module, image, count, options, values);
  if (result == 0) note_loaded_module(*module, image);
  return result;
}

CUWHY_HOOK(cuModuleUnload, (Handle module)) {
  forget_module(module);
  return realcuModuleUnload(module);
}

CUWHY_HOOK(cuModuleGetFunction, (const void** function, Handle module, const char* name)) {
  const int result = realcuModuleGetFunction(function, module, name);
  if (result == 0) note_loaded_kernel(*function, module, name);
  return result;
}

CUWHY_HOOK(cuGetProcAddress, (const char* name, void** function, int version, u64 flags)) {
  const int result = realcuGetProcAddress(name, function, version, flags);
  if (result == 0) substitute(CUWHY_CALLER, name, function, version, flags);
  return result;
}

CUWHY_HOOK(cuGetProcAddress_v2, (const char* name, void** function, int version, u64 flags, int* outcome)) {
  const int result = realcuGetProcAddress_v2(name, function, version, flags, outcome);
  if (result == 0) substitute(CUWHY_CALLER, name, function, version, flags);
  return result;
}

// The versions are those of cudaTypedefs.h. A later CUDA may give a name another signature.
std::span<const Hook> hooks() {
  constexpr int kLater = 14000;
#define CUWHY_ROW(symbol, ...) \
  Hook { &real##symbol, reinterpret_cast<void*>(&symbol), __VA_ARGS__ }
#define CUWHY_ROWS(symbol, suffix, name, since)        \
  CUWHY_ROW(symbol, name, since, kLater, false, true), \
      CUWHY_ROW(symbol##suffix, name, 7000, kLater, true, true)
  static const std::array all = {
      CUWHY_ROWS(cuLaunchKernel, _ptsz, "cuLaunchKernel", 4000),
      CUWHY_ROWS(cuLaunchKernelEx, _ptsz, "cuLaunchKernelEx", 11060),
      CUWHY_ROWS(cuLaunchCooperativeKernel, _ptsz, "cuLaunchCooperativeKernel", 9000),
      CUWHY_ROWS(cuGraphLaunch, _ptsz, "cuGraphLaunch", 10000),
      CUWHY_ROWS(cuStreamSynchronize, _ptsz, "cuStreamSynchronize", 2000),
      CUWHY_ROWS(cuStreamQuery, _ptsz, "cuStreamQuery", 2000),
      CUWHY_ROWS(cuMemcpyDtoH_v2, _ptds, "cuMemcpyDtoH", 3020),
      CUWHY_ROWS(cuMemcpyDtoHAsync_v2, _ptsz, "cuMemcpyDtoHAsync", 3020),
      CUWHY_ROWS(cuMemcpy, _ptds, "cuMemcpy", 4000),
      CUWHY_ROWS(cuMemcpyAsync, _ptsz, "cuMemcpyAsync", 4000),
      CUWHY_ROWS(cuMemcpyHtoD_v2, _ptds, "cuMemcpyHtoD", 3020),
      CUWHY_ROWS(cuMemcpyHtoDAsync_v2, _ptsz, "cuMemcpyHtoDAsync", 3020),
      CUWHY_ROWS(cuMemcpyDtoD_v2, _ptds, "cuMemcpyDtoD", 3020),
      CUWHY_ROWS(cuMemcpyDtoDAsync_v2, _ptsz, "cuMemcpyDtoDAsync", 3020),
      CUWHY_ROWS(cuMemsetD8_v2, _ptds, "cuMemsetD8", 3020),
      CUWHY_ROWS(cuMemsetD8Async, _ptsz, "cuMemsetD8Async", 3020),
      CUWHY_ROWS(cuMemsetD16_v2, _ptds, "cuMemsetD16", 3020),
      CUWHY_ROWS(cuMemsetD16Async, _ptsz, "cuMemsetD16Async", 3020),
      CUWHY_ROWS(cuMemsetD32_v2, _ptds, "cuMemsetD32", 3020),
      CUWHY_ROWS(cuMemsetD32Async, _ptsz, "cuMemsetD32Async", 3020),
      CUWHY_ROWS(cuMemAllocAsync, _ptsz, "cuMemAllocAsync", 11020),
      CUWHY_ROWS(cuMemAllocFromPoolAsync, _ptsz, "cuMemAllocFromPoolAsync", 11020),
      CUWHY_ROWS(cuMemFreeAsync, _ptsz, "cuMemFreeAsync", 11020),
      CUWHY_ROW(cuStreamBeginCapture_v2, "cuStreamBeginCapture", 10010, kLater, false, true),
      CUWHY_ROW(cuStreamBeginCapture_v2_ptsz, "cuStreamBeginCapture", 10010, kLater, true, true),
      CUWHY_ROWS(cuStreamBeginCaptureToGraph, _ptsz, "cuStreamBeginCaptureToGraph", 12030),
      CUWHY_ROWS(cuStreamEndCapture, _ptsz, "cuStreamEndCapture", 10000),
      CUWHY_ROW(cuMemAlloc_v2, "cuMemAlloc", 3020, kLater),
      CUWHY_ROW(cuMemFree_v2, "cuMemFree", 3020, kLater),
      CUWHY_ROW(cuMemGetAddressRange_v2, "cuMemGetAddressRange", 3020, kLater),
      CUWHY_ROW(cuMemAllocManaged, "cuMemAllocManaged", 6000, kLater),
      CUWHY_ROW(cuMemAllocPitch_v2, "cuMemAllocPitch", 3020, kLater),
      CUWHY_ROW(cuMemMap, "cuMemMap", 10020, kLater),
      CUWHY_ROW(cuCtxEnablePeerAccess, "cuCtxEnablePeerAccess", 4000, kLater),
      CUWHY_ROW(cuMemPoolSetAccess, "cuMemPoolSetAccess", 11020, kLater),
      CUWHY_ROW(cuIpcGetMemHandle, "cuIpcGetMemHandle", 4010, kLater),
      CUWHY_ROW(cuCtxSynchronize, "cuCtxSynchronize", 2000, 13000),
      CUWHY_ROW(cuCtxSynchronize_v2, "cuCtxSynchronize", 13000, kLater),
      CUWHY_ROW(cuEventSynchronize, "cuEventSynchronize", 2000, kLater),
      CUWHY_ROW(cuEventQuery, "cuEventQuery", 2000, kLater),
      CUWHY_ROW(cuCtxDestroy_v2, "cuCtxDestroy", 4000, kLater),
      CUWHY_ROW(cuDevicePrimaryCtxReset_v2, "cuDevicePrimaryCtxReset", 11000, kLater),
      CUWHY_ROW(cuDevicePrimaryCtxRetain, "cuDevicePrimaryCtxRetain", 7000, kLater),
      CUWHY_ROW(cuDevicePrimaryCtxRelease_v2, "cuDevicePrimaryCtxRelease", 11000, kLater),
      CUWHY_ROW(cuModuleLoad, "cuModuleLoad", 2000, kLater),
      CUWHY_ROW(cuModuleLoadData, "cuModuleLoadData", 2000, kLater),
      CUWHY_ROW(cuModuleLoadDataEx, "cuModuleLoadDataEx", 2010, kLater),
      CUWHY_ROW(cuModuleUnload, "cuModuleUnload", 2000, kLater),
      CUWHY_ROW(cuModuleGetFunction, "cuModuleGetFunction", 2000, kLater),
      CUWHY_ROW(cuGetProcAddress, "cuGetProcAddress", 11030, 12000),
      CUWHY_ROW(cuGetProcAddress_v2, "cuGetProcAddress", 12000, kLater),
  };
  return all;
}

}  // namespace cuwhy::recorder
