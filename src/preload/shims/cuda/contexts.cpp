#include "preload/shims/cuda/contexts.h"

#include <utility>
#include <vector>

#include "preload/shims/cuda/hints.h"
#include "virtual_gpu/device/allocation.h"
#include "virtual_gpu/device/stream.h"

namespace cuwhy::shims {
namespace {

using namespace device;

constexpr Handle kFirstContext = 0xc0de'c000;
constexpr Handle kContextStep = 16;

// Never destroyed: static destructors push and pop too.
std::vector<Handle>& pushed_over() {
  static thread_local auto* stack = new std::vector<Handle>;
  return *stack;
}

Status device_of(int* device, Handle context) {
  if (context == 0) return give(device, this_thread().device);
  const u64 index = (context - kFirstContext) / kContextStep;
  if (index >= machine().gpus.size())
    return refuse_argument("was given an unknown context", Status::DeviceUninitialized);
  return give(device, index);
}

Handle current_context() {
  return current_gpu().active && !this_thread().has_no_context ? context_of(this_thread().device) : 0;
}

Status set_current(Handle context) {
  CUWHY_TRY(device_of(&this_thread().device, context));
  this_thread().has_no_context = true;
  if (context != 0) enter_context();
  return Status::Success;
}

Status push(Handle context) {
  const Handle previous = current_context();
  CUWHY_TRY(set_current(context));
  pushed_over().push_back(previous);
  return Status::Success;
}

Status retain(Handle* context, int device) {
  CUWHY_TRY(check_device(device));
  machine().gpus[device].active = true;
  return give(context, context_of(device));
}

Status create(Handle* context, unsigned /*flags*/, int device) {
  CUWHY_TRY(retain(context, device));
  return push(*context);
}

// Runs `work` as if `device` were current.
Status on_device(int device, Status (*work)()) {
  CUWHY_TRY(check_device(device));
  const int previous = std::exchange(this_thread().device, device);
  const Status status = work();
  this_thread().device = previous;
  return status;
}

DRIVER_IS(Gpu, cuDevicePrimaryCtxRetain, retain);
DRIVER_IS(Cleanup, cuDevicePrimaryCtxRelease_v2, check_device);
DRIVER(Gpu, cuDevicePrimaryCtxReset_v2, (int device)) { return on_device(device, reset_device); }

DRIVER(Gpu, cuDevicePrimaryCtxSetFlags_v2, (int device, unsigned flags)) {
  CUWHY_TRY(check_device(device));
  return give(&machine().gpus[device].flags, flags);
}

// PyTorch asks this whenever it leaves a device, also when a forked worker drops a tensor.
DRIVER(Nothing, cuDevicePrimaryCtxGetState, (int device, unsigned* flags, int* active)) {
  if (flags == nullptr || active == nullptr) return Status::InvalidValue;
  *flags = *active = 0;
  const Call span("cuDevicePrimaryCtxGetState", Needs::Cleanup);
  if (!span.may_proceed()) return span.status();
  CUWHY_TRY(check_device(device));
  *flags = machine().gpus[device].flags;
  return give(active, machine().gpus[device].active);
}

DRIVER_IS(Gpu, cuCtxCreate_v2, create);
DRIVER(Gpu, cuCtxCreate_v3,
       (Handle * context, void* /*affinity*/, int /*count*/, unsigned flags, int device)) {
  return create(context, flags, device);
}
DRIVER(Gpu, cuCtxCreate_v4, (Handle * context, void* /*parameters*/, unsigned flags, int device)) {
  return create(context, flags, device);
}
DRIVER(Cleanup, cuCtxDestroy_v2, (Handle context)) {
  int device = 0;
  return device_of(&device, context);
}

DRIVER(Gpu, cuCtxGetCurrent, (Handle * context)) { return give(context, current_context()); }
DRIVER_IS(Gpu, cuCtxSetCurrent, set_current);
DRIVER_IS(Gpu, cuCtxPushCurrent_v2, push);
DRIVER(Gpu, cuCtxPopCurrent_v2, (Handle * context)) {
  if (context != nullptr) *context = current_context();
  if (pushed_over().empty()) return set_current(0);
  const Handle previous = pushed_over().back();
  pushed_over().pop_back();
  return set_current(previous);
}

DRIVER(Gpu, cuCtxGetDevice, (int* device)) { return device_of(device, 0); }
DRIVER_IS(Gpu, cuCtxGetDevice_v2, device_of);
DRIVER(Gpu, cuCtxGetId, (Handle context, u64* id)) {
  return give(id, context != 0 ? context : current_context());
}
DRIVER(Gpu, cuCtxGetApiVersion, (Handle /*context*/, unsigned* version)) { return give(version, 3020); }

DRIVER(Gpu, cuCtxSynchronize_v2, (Handle context)) {
  int device = 0;
  CUWHY_TRY(device_of(&device, context));
  return on_device(device, synchronize_device);
}

template <bool enabled>
Status set_peer_context(Handle context) {
  int peer = 0;
  CUWHY_TRY(device_of(&peer, context));
  return set_peer_access(peer, enabled);
}
DRIVER_IS(Context, cuCtxEnablePeerAccess, set_peer_context<true>);
DRIVER_IS(Context, cuCtxDisablePeerAccess, set_peer_context<false>);

DRIVER(Gpu, cuStreamGetCtx, (Handle stream, Handle* context)) {
  const SharedStream found = find_stream(stream);
  return found ? give(context, context_of(found->device)) : Status::InvalidResourceHandle;
}

}  // namespace

Handle context_of(int device) { return kFirstContext + device * kContextStep; }

}  // namespace cuwhy::shims
