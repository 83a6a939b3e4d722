// Building, reading and changing graphs by hand.
#include <algorithm>

#include "preload/shims/cuda/arrays.h"
#include "preload/shims/cuda/hints.h"
#include "preload/shims/packed_arguments.h"
#include "virtual_gpu/device/allocation.h"
#include "virtual_gpu/device/conditional.h"
#include "virtual_gpu/device/event.h"
#include "virtual_gpu/device/graph.h"
#include "virtual_gpu/device/graph_memory.h"
#include "virtual_gpu/device/launch.h"

namespace cuwhy::shims {
namespace {

using namespace device;

Status refuse_null() { return refuse_argument("was given no parameters"); }

Status kernel_work(Handle stream, const abi::KernelNode* node) {
  if (node == nullptr) return refuse_null();
  return launch({node->function, node->grid, node->block, node->dynamic_shared_bytes, stream, node->arguments,
                 packed_arguments(node->extra)});
}

// The driver's later structure may name a CUkernel after the other members.
Status driver_kernel_work(Handle stream, const abi::KernelNode* given) {
  if (given == nullptr) return refuse_null();
  abi::KernelNode node = *given;
  if (node.function == nullptr) node.function = *reinterpret_cast<const void* const*>(given + 1);
  return kernel_work(stream, &node);
}

Status copy_work(Handle stream, const abi::Copy3d* request) { return submit_copy_3d(request, stream); }
Status copy_1d_work(Handle stream, u64 to, u64 from, u64 size) {
  return copy({to}, {from}, {size}, stream, Completion::InStream);
}

Status fill_work(Handle stream, const abi::FillNode* node) {
  if (node == nullptr) return refuse_null();
  const u32 size = node->element_size;
  if (size != 1 && size != 2 && size != 4) return refuse_argument("needs elements of 1, 2 or 4 bytes");
  return fill({node->address, node->pitch}, {node->width * size, node->rows}, node->value, size, stream,
              Completion::InStream);
}

Status host_work(Handle stream, const abi::HostNode* node) {
  if (node == nullptr || node->function == nullptr) return refuse_null();
  return submit_host_function(stream, [call = *node] { call.function(call.data); });
}

Status child_work(Handle stream, Handle graph) { return submit_nodes(graph, stream); }
Status no_work(Handle /*stream*/) { return Status::Success; }
Status record_work(Handle stream, Handle event) { return record_event(event, stream, kExternalEvent); }
Status wait_work(Handle stream, Handle event) { return wait_for_event(stream, event, kExternalEvent); }

// From a function that submits a node's work, the calls that add the node and that change it.
template <NodeType type, auto work>
struct Calls;
template <NodeType type, class... Args, Status (*work)(Handle, Args...)>
struct Calls<type, work> {
  static NodeWork bound(Args... args) {
    return [=](Handle stream) { return work(stream, args...); };
  }
  static Status add(Handle* out, Handle graph, const Handle* dependencies, u64 count, Args... args) {
    return add_node(out, graph, {dependencies, count}, type, bound(args...));
  }
  static Status set(Handle node, Args... args) { return set_work(find_node(node), type, bound(args...)); }
  static Status set_in_instance(Handle instance, Handle node, Args... args) {
    return set_work(find_node(instance, node), type, bound(args...));
  }
};

using Kernel = Calls<NodeType::Kernel, kernel_work>;
using DriverKernel = Calls<NodeType::Kernel, driver_kernel_work>;
using Copy = Calls<NodeType::Copy, copy_work>;
using Copy1d = Calls<NodeType::Copy, copy_1d_work>;
using Fill = Calls<NodeType::Fill, fill_work>;
using Host = Calls<NodeType::Host, host_work>;
using Child = Calls<NodeType::Child, child_work>;
using Empty = Calls<NodeType::Empty, no_work>;
using Record = Calls<NodeType::EventRecord, record_work>;
using Wait = Calls<NodeType::EventWait, wait_work>;

#define NODE_CALLS(api, prefix, node, setter, suffix, calls)                           \
  CUWHY_EXPORT(Api::api, Context, prefix##GraphAdd##node##suffix, 0, calls::add);      \
  CUWHY_EXPORT(Api::api, Context, prefix##Graph##node##setter##suffix, 0, calls::set); \
  CUWHY_EXPORT(Api::api, Context, prefix##GraphExec##node##setter##suffix, 0, calls::set_in_instance)
#define BOTH_NODE_CALLS(node, setter, calls)        \
  NODE_CALLS(Runtime, cuda, node, setter, , calls); \
  NODE_CALLS(Driver, cu, node, setter, , calls)

BOTH_NODE_CALLS(KernelNode, SetParams, Kernel);
NODE_CALLS(Driver, cu, KernelNode, SetParams, _v2, DriverKernel);
NODE_CALLS(Runtime, cuda, MemcpyNode, SetParams, , Copy);
NODE_CALLS(Runtime, cuda, MemcpyNode, SetParams, 1D, Copy1d);
BOTH_NODE_CALLS(MemsetNode, SetParams, Fill);
BOTH_NODE_CALLS(HostNode, SetParams, Host);
BOTH_NODE_CALLS(ChildGraphNode, SetParams, Child);
BOTH_NODE_CALLS(EventRecordNode, SetEvent, Record);
BOTH_NODE_CALLS(EventWaitNode, SetEvent, Wait);
BOTH_ARE(Context, cudaGraphAddEmptyNode, cuGraphAddEmptyNode, Empty::add);

Status add_allocation(Handle* out, Handle graph, const Handle* after, u64 count, abi::AllocationNode* node) {
  if (node == nullptr) return refuse_null();
  if (node->pool.location.type != abi::Location::kDevice || node->access_count > 1)
    return unsupported("for memory that is on the host, or that several GPUs share");
  CUWHY_TRY(allocate_for_graph(&node->address, node->pool.location.id, node->size, graph));
  return Calls<NodeType::Allocation, add_allocation_work>::add(out, graph, after, count, graph,
                                                               node->address);
}
BOTH_ARE(Context, cudaGraphAddMemAllocNode, cuGraphAddMemAllocNode, add_allocation);

Status add_free(Handle* out, Handle graph, const Handle* after, u64 count, u64 address) {
  return Calls<NodeType::Free, add_free_work>::add(out, graph, after, count, graph, address);
}
BOTH_ARE(Context, cudaGraphAddMemFreeNode, cuGraphAddMemFreeNode, add_free);
// A graph's memory is given back with the graph.
BOTH_ARE(Context, cudaDeviceGraphMemTrim, cuDeviceGraphMemTrim, take_hint);

RUNTIME_IS(Context, cudaGraphConditionalHandleCreate, create_condition);

RUNTIME(Context, cudaGraphAddNode,
        (Handle * out, Handle graph, const Handle* after, u64 count, abi::AnyNode* node)) {
  if (node == nullptr) return refuse_null();
  u64* const contents = node->contents.data();
  switch (static_cast<NodeType>(node->type)) {
    case NodeType::Kernel:
      return Kernel::add(out, graph, after, count, reinterpret_cast<const abi::KernelNode*>(contents));
    case NodeType::Copy:
      return Copy::add(out, graph, after, count, reinterpret_cast<const abi::Copy3d*>(contents + 2));
    case NodeType::Fill:
      return Fill::add(out, graph, after, count, reinterpret_cast<const abi::FillNode*>(contents));
    case NodeType::Host:
      return Host::add(out, graph, after, count, reinterpret_cast<const abi::HostNode*>(contents));
    case NodeType::Child:
      return Child::add(out, graph, after, count, *contents);
    case NodeType::Empty:
      return Empty::add(out, graph, after, count);
    case NodeType::EventWait:
      return Wait::add(out, graph, after, count, *contents);
    case NodeType::EventRecord:
      return Record::add(out, graph, after, count, *contents);
    case NodeType::Allocation:
      return add_allocation(out, graph, after, count, reinterpret_cast<abi::AllocationNode*>(contents));
    case NodeType::Free:
      return add_free(out, graph, after, count, *contents);
    case NodeType::Conditional: {
      auto& given = *reinterpret_cast<abi::ConditionalNode*>(contents);
      return add_conditional(out, graph, {after, count}, given.condition,
                             static_cast<Conditional::Kind>(given.kind), given.body_count, &given.bodies);
    }
  }
  return unsupported("for nodes that use semaphores");
}

// Later versions of several calls take data for the edges, which only lets a kernel start early.
Status add_node_v2(Handle* out, Handle graph, const Handle* after, const void* /*edges*/, u64 count,
                   abi::AnyNode* node) {
  return cudaGraphAddNode_0(out, graph, after, count, node);
}

template <bool exists>
Status set_dependencies(Handle graph, const Handle* from, const Handle* to, u64 count) {
  if (count > 0 && (from == nullptr || to == nullptr)) return refuse_null();
  for (u64 index = 0; index < count; ++index)
    CUWHY_TRY(set_dependency(graph, from[index], to[index], exists));
  return Status::Success;
}

template <bool exists>
Status set_dependencies_v2(Handle graph, const Handle* from, const Handle* to, const void* /*edges*/,
                           u64 count) {
  return set_dependencies<exists>(graph, from, to, count);
}

Status give_list(Handle* out, u64* count, const std::vector<Handle>& list) {
  if (count == nullptr) return refuse_argument("was given a null pointer for the count");
  for (u64 index = 0; out != nullptr && index < *count; ++index)
    out[index] = index < list.size() ? list[index] : 0;
  return give(count, out == nullptr ? list.size() : std::min(list.size(), *count));
}

template <bool only_roots>
Status list_nodes(Handle graph, Handle* out, u64* count) {
  const auto found = graphs().find(graph);
  if (!found) return Status::InvalidValue;
  std::vector<Handle> list;
  for (const Node& node : found->nodes) {
    if (!only_roots || node.dependencies.empty()) list.push_back(node.handle);
  }
  return give_list(out, count, list);
}

Status list_edges_v2(Handle graph, Handle* from, Handle* to, u64* edges, u64* count) {
  const auto found = graphs().find(graph);
  if (!found || count == nullptr) return Status::InvalidValue;
  std::vector<Handle> sources;
  std::vector<Handle> targets;
  for (const Node& node : found->nodes) {
    sources.insert(sources.end(), node.dependencies.begin(), node.dependencies.end());
    targets.resize(sources.size(), node.handle);
  }
  if (edges != nullptr) std::fill_n(edges, *count, 0);
  u64 room = *count;
  CUWHY_TRY(give_list(from, &room, sources));
  return give_list(to, count, targets);
}
Status list_edges(Handle graph, Handle* from, Handle* to, u64* count) {
  return list_edges_v2(graph, from, to, nullptr, count);
}

#define WITH_AND_WITHOUT_EDGES(name, older, newer)          \
  BOTH_ARE(Context, cuda##name, cu##name, older);           \
  BOTH_ARE(Context, cuda##name##_v2, cu##name##_v2, newer); \
  CUWHY_EXPORT(Api::Runtime, Context, cuda##name, 13, newer)

WITH_AND_WITHOUT_EDGES(GraphAddDependencies, set_dependencies<true>, set_dependencies_v2<true>);
WITH_AND_WITHOUT_EDGES(GraphRemoveDependencies, set_dependencies<false>, set_dependencies_v2<false>);
WITH_AND_WITHOUT_EDGES(GraphGetEdges, list_edges, list_edges_v2);
RUNTIME_IS(Context, cudaGraphAddNode_v2, add_node_v2);
CUWHY_EXPORT(Api::Runtime, Context, cudaGraphAddNode, 13, add_node_v2);
BOTH_ARE(Context, cudaGraphGetNodes, cuGraphGetNodes, list_nodes<false>);
BOTH_ARE(Context, cudaGraphGetRootNodes, cuGraphGetRootNodes, list_nodes<true>);
BOTH_ARE(Context, cudaGraphDestroyNode, cuGraphDestroyNode, destroy_node);
BOTH_ARE(Context, cudaGraphClone, cuGraphClone, clone_graph);

Status create_graph(Handle* out) { return graphs().add(std::make_shared<Graph>(), out); }
BOTH_ARE(Context, cudaGraphCreate, cuGraphCreate, create_graph);

Status node_type(Handle node, NodeType* out) {
  const Node* found = find_node(node);
  return found != nullptr ? give(out, found->type) : Status::InvalidValue;
}
BOTH_ARE(Context, cudaGraphNodeGetType, cuGraphNodeGetType, node_type);

Status find_in_clone(Handle* out, Handle original, Handle clone) {
  const auto graph = graphs().find(clone);
  if (!graph) return Status::InvalidValue;
  const auto found = std::ranges::find(graph->nodes, original, &Node::original);
  return found != graph->nodes.end() ? give(out, found->handle)
                                     : refuse_argument("was given a node that was not cloned");
}
BOTH_ARE(Context, cudaGraphNodeFindInClone, cuGraphNodeFindInClone, find_in_clone);

Status set_enabled(Handle instance, Handle node, unsigned is_enabled) {
  Node* found = find_node(instance, node);
  return found != nullptr ? give(&found->is_enabled, is_enabled != 0) : Status::InvalidValue;
}
BOTH_ARE(Context, cudaGraphNodeSetEnabled, cuGraphNodeSetEnabled, set_enabled);

}  // namespace
}  // namespace cuwhy::shims
