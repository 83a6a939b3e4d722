#include "preload/shims/cuda/hints.h"
#include "virtual_gpu/device/event.h"
#include "virtual_gpu/device/stream.h"

namespace cuwhy::shims {
namespace {

using namespace device;

Status create_with_flags(Handle* stream, unsigned flags) { return create_stream(stream, flags, 0); }
RUNTIME(Context, cudaStreamCreate, (Handle * stream)) { return create_stream(stream, 0, 0); }
BOTH_ARE(Context, cudaStreamCreateWithFlags, cuStreamCreate, create_with_flags);
BOTH_ARE(Context, cudaStreamCreateWithPriority, cuStreamCreateWithPriority, create_stream);
BOTH_ARE(Cleanup, cudaStreamDestroy, cuStreamDestroy_v2, destroy_stream);
BOTH_ARE(Context, cudaStreamSynchronize, cuStreamSynchronize, synchronize_stream);
BOTH_ARE(Context, cudaStreamQuery, cuStreamQuery, query_stream);
BOTH_ARE(Cleanup, cudaStreamWaitEvent, cuStreamWaitEvent, wait_for_event);
BOTH_ARE(Context, cudaStreamSetAttribute, cuStreamSetAttribute, take_hint);
BOTH_ARE(Context, cudaStreamCopyAttributes, cuStreamCopyAttributes, take_hint);

template <class T, T Stream::*field>
Status about_stream(Handle stream, T* out) {
  const SharedStream found = find_stream(stream);
  return found ? give(out, *found.*field) : Status::InvalidResourceHandle;
}
BOTH_ARE(Context, cudaStreamGetPriority, cuStreamGetPriority, (about_stream<int, &Stream::priority>));
BOTH_ARE(Context, cudaStreamGetDevice, cuStreamGetDevice, (about_stream<int, &Stream::device>));
BOTH_ARE(Context, cudaStreamGetId, cuStreamGetId, (about_stream<u64, &Stream::id>));

Status stream_flags(Handle stream, unsigned* flags) {
  const SharedStream found = find_stream(stream);
  return found ? give(flags, found->blocking ? 0 : kNonBlockingStream) : Status::InvalidResourceHandle;
}
BOTH_ARE(Context, cudaStreamGetFlags, cuStreamGetFlags, stream_flags);

Status launch_host_function(Handle stream, void (*function)(void*), void* data) {
  if (function == nullptr) return refuse_argument("was given a null function");
  return submit_host_function(stream, [=] { function(data); });
}
BOTH_ARE(Context, cudaLaunchHostFunc, cuLaunchHostFunc, launch_host_function);

Status add_callback(Handle stream, void (*function)(Handle, int, void*), void* data) {
  if (function == nullptr) return refuse_argument("was given a null function");
  return submit_host_function(stream, [=] { function(stream, 0, data); });
}
BOTH_ARE(Context, cudaStreamAddCallback, cuStreamAddCallback, add_callback);

Status record(Handle event, Handle stream) { return record_event(event, stream, 0); }
RUNTIME(Context, cudaEventCreate, (Handle * event)) { return create_event(event, 0); }
// PyTorch orders a free behind other streams with an event, so these count as cleaning up.
BOTH_ARE(Cleanup, cudaEventCreateWithFlags, cuEventCreate, create_event);
BOTH_ARE(Cleanup, cudaEventRecord, cuEventRecord, record);
BOTH_ARE(Cleanup, cudaEventRecordWithFlags, cuEventRecordWithFlags, record_event);
BOTH_ARE(Cleanup, cudaEventDestroy, cuEventDestroy_v2, destroy_event);
BOTH_ARE(Context, cudaEventQuery, cuEventQuery, query_event);
BOTH_ARE(Context, cudaEventSynchronize, cuEventSynchronize, synchronize_event);
BOTH_ARE(Context, cudaEventElapsedTime, cuEventElapsedTime, elapsed_milliseconds);
BOTH_ARE(Context, cudaEventElapsedTime_v2, cuEventElapsedTime_v2, elapsed_milliseconds);

}  // namespace
}  // namespace cuwhy::shims
