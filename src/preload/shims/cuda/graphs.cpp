#include <algorithm>

#include "preload/shims/abi.h"
#include "preload/shims/cuda/hints.h"
#include "virtual_gpu/device/capture.h"
#include "virtual_gpu/device/scheduler.h"

namespace cuwhy::shims {
namespace {

using namespace device;

BOTH_ARE(Context, cudaStreamBeginCapture, cuStreamBeginCapture_v2, begin_capture);
BOTH_ARE(Context, cudaStreamEndCapture, cuStreamEndCapture, end_capture);
BOTH_ARE(Context, cudaGraphLaunch, cuGraphLaunch, launch_graph);
BOTH_ARE(Context, cudaGraphUpload, cuGraphUpload, take_hint);
// These differ only in their later arguments, which tune or explain.
BOTH_ARE(Context, cudaGraphInstantiate, cuGraphInstantiate_v2, instantiate_graph);
BOTH_ARE(Context, cudaGraphInstantiateWithFlags, cuGraphInstantiateWithFlags, instantiate_graph);

Status instantiate_with(Handle* instance, Handle graph, abi::GraphInstantiateParameters* parameters) {
  const Status status = instantiate_graph(instance, graph, parameters != nullptr ? parameters->flags : 0);
  if (parameters != nullptr) parameters->result = failed(status) ? 1 : 0;
  return status;
}
BOTH_ARE(Context, cudaGraphInstantiateWithParams, cuGraphInstantiateWithParams, instantiate_with);

Status destroy_instance(Handle instance) { return graph_instances().remove(instance); }
BOTH_ARE(Cleanup, cudaGraphDestroy, cuGraphDestroy, destroy_graph);
BOTH_ARE(Cleanup, cudaGraphExecDestroy, cuGraphExecDestroy, destroy_instance);

Status update(Handle instance, Handle graph, Handle* failed_node, int* result) {
  constexpr int kTopologyChanged = 2;
  const Status status = update_instance(instance, graph);
  if (failed_node != nullptr) *failed_node = 0;
  if (result != nullptr)
    *result = status == Status::GraphExecUpdateFailure ? kTopologyChanged : failed(status) ? 1 : 0;
  return status;
}
BOTH_ARE(Context, cudaGraphExecUpdate, cuGraphExecUpdate, update);

struct UpdateResult {
  int result;
  std::array<Handle, 2> failed_nodes;
};

Status update_v2(Handle instance, Handle graph, UpdateResult* out) {
  CUWHY_TRY(give(out, UpdateResult{}));
  return update(instance, graph, nullptr, &out->result);
}
CUWHY_EXPORT(Api::Runtime, Context, cudaGraphExecUpdate, 12, update_v2);
DRIVER_IS(Context, cuGraphExecUpdate_v2, update_v2);

// Allocators ask this as they free, also in a forked child.
Status capture_info(Handle stream, int* state, u64* id, Handle* graph,
                    std::span<const Handle>* after = nullptr) {
  if (state != nullptr) *state = 0;
  const Call span("cudaStreamGetCaptureInfo", Needs::Cleanup, this_thread().per_thread_stream);
  if (!span.may_proceed()) return span.status();
  CUWHY_TRY(describe_capture(stream, state, id, graph));
  if (after != nullptr) *after = capture_dependencies(stream);
  return Status::Success;
}

Status is_capturing(Handle stream, int* state) { return capture_info(stream, state, nullptr, nullptr); }
BOTH_ARE(Nothing, cudaStreamIsCapturing, cuStreamIsCapturing, is_capturing);

Status info_v1(Handle stream, int* state, u64* id) { return capture_info(stream, state, id, nullptr); }
BOTH_ARE(Nothing, cudaStreamGetCaptureInfo, cuStreamGetCaptureInfo, info_v1);

Status info_v2(Handle stream, int* state, u64* id, Handle* graph, const void** dependencies, u64* count) {
  std::span<const Handle> after;
  const Status status = capture_info(stream, state, id, graph, &after);
  if (dependencies != nullptr) *dependencies = after.data();
  if (count != nullptr) *count = after.size();
  return status;
}
BOTH_ARE(Nothing, cudaStreamGetCaptureInfo_v2, cuStreamGetCaptureInfo_v2, info_v2);

Status info_v3(Handle stream, int* state, u64* id, Handle* graph, const void** dependencies,
               const void** edges, u64* count) {
  if (edges != nullptr) *edges = nullptr;
  return info_v2(stream, state, id, graph, dependencies, count);
}
BOTH_ARE(Nothing, cudaStreamGetCaptureInfo_v3, cuStreamGetCaptureInfo_v3, info_v3);
CUWHY_EXPORT(Api::Runtime, Nothing, cudaStreamGetCaptureInfo, 13, info_v3);

Status begin_to_graph(Handle stream, Handle graph, const Handle* after, const void* /*edges*/, u64 count,
                      CaptureMode mode) {
  return begin_capture_to(stream, graph, {after, after != nullptr ? count : 0}, mode);
}
BOTH_ARE(Context, cudaStreamBeginCaptureToGraph, cuStreamBeginCaptureToGraph, begin_to_graph);

Status depend_on(Handle stream, const Handle* nodes, u64 count, unsigned replaces) {
  return update_capture_dependencies(stream, {nodes, nodes != nullptr ? count : 0}, replaces != 0);
}
Status depend_on_v2(Handle stream, const Handle* nodes, const void* /*edges*/, u64 count, unsigned replaces) {
  return depend_on(stream, nodes, count, replaces);
}
BOTH_ARE(Context, cudaStreamUpdateCaptureDependencies, cuStreamUpdateCaptureDependencies, depend_on);
BOTH_ARE(Context, cudaStreamUpdateCaptureDependencies_v2, cuStreamUpdateCaptureDependencies_v2, depend_on_v2);
CUWHY_EXPORT(Api::Runtime, Context, cudaStreamUpdateCaptureDependencies, 13, depend_on_v2);

BOTH_ARE(Nothing, cudaThreadExchangeStreamCaptureMode, cuThreadExchangeStreamCaptureMode,
         exchange_capture_mode);

// Something of the program's that lives as long as the program or a graph refers to it.
struct UserObject {
  ~UserObject() {
    if (destroy != nullptr)
      call_on_host_thread([function = destroy, argument = data] { function(argument); });
  }

  void* data = nullptr;
  void (*destroy)(void*) = nullptr;
  u64 references = 0;  // The program's own.
};

auto& user_objects = *new HandleTable<UserObject>("a user object");

Status create_user_object(Handle* out, void* data, void (*destroy)(void*), unsigned references) {
  const auto object = std::make_shared<UserObject>();
  CUWHY_TRY(user_objects.add(object, out));
  object->data = data;
  object->destroy = destroy;
  object->references = references;
  return Status::Success;
}
BOTH_ARE(Context, cudaUserObjectCreate, cuUserObjectCreate, create_user_object);

Status retain_user_object(Handle object, unsigned count) {
  const auto found = user_objects.find(object);
  return found ? give(&found->references, found->references + count) : Status::InvalidValue;
}
BOTH_ARE(Context, cudaUserObjectRetain, cuUserObjectRetain, retain_user_object);

Status release_user_object(Handle object, unsigned count) {
  const auto found = user_objects.find(object);
  if (!found) return Status::InvalidValue;
  found->references -= std::min<u64>(count, found->references);
  return found->references == 0 ? user_objects.remove(object) : Status::Success;
}
BOTH_ARE(Cleanup, cudaUserObjectRelease, cuUserObjectRelease, release_user_object);

Status give_to_graph(Handle graph, Handle object, unsigned count, unsigned flags) {
  constexpr unsigned kMove = 1;
  const auto owner = graphs().find(graph);
  const auto found = user_objects.find(object);
  if (!owner || !found) return Status::InvalidValue;
  owner->resources.push_back(found);
  return flags == kMove ? release_user_object(object, count) : Status::Success;
}
BOTH_ARE(Context, cudaGraphRetainUserObject, cuGraphRetainUserObject, give_to_graph);

}  // namespace
}  // namespace cuwhy::shims
