// CUDA graphs, whether captured or built by hand. A launch submits the work of their nodes again.
#pragma once

#include <functional>
#include <span>

#include "virtual_gpu/device/stream.h"

namespace cuwhy::device {

// As cudaGraphNodeType.
enum class NodeType : int {
  Kernel,
  Copy,
  Fill,
  Host,
  Child,
  Empty,
  EventWait,
  EventRecord,
  Allocation = 10,
  Free,
  Conditional = 13
};

struct Conditional;

struct Node {
  Handle handle = new_handle();
  NodeType type{};
  std::vector<SharedOperation> operations;
  std::vector<Handle> dependencies;
  std::shared_ptr<Conditional> conditional;
  bool is_enabled = true;
  Handle original = 0;  // In the graph that this one's is a clone of.
};

struct Graph {
  std::vector<Node> nodes;                              // In the order of their handles.
  std::vector<std::shared_ptr<void>> resources;         // Kept for as long as the graph or an instance of it.
  std::vector<std::pair<u64, u32>> condition_defaults;  // By handle, for the start of each launch.
  std::vector<u64> allocations;                         // Those that its nodes make.

  Node* find(Handle node);
};

struct GraphInstance {
  std::shared_ptr<Graph> graph;
  std::vector<Node> nodes;       // Each after those that it depends on.
  SharedStamp last_launch_done;  // Its launches run one after another, whatever their streams.
  std::vector<SharedStream> branches;
  bool frees_on_launch = false;
};

HandleTable<Graph>& graphs();
HandleTable<GraphInstance>& graph_instances();

// These record the refusal if there is none.
Node* find_node(Handle node);
Node* find_node(Handle instance, Handle node);

// Gives the node the work that `submit_to` puts in a stream, in the place of its own.
using NodeWork = std::function<Status(Handle stream)>;
Status set_work(Node* node, NodeType type, const NodeWork& submit_to);
Status add_node(Handle* out, Handle graph, std::span<const Handle> dependencies, NodeType type,
                const NodeWork& submit_to);
Status destroy_graph(Handle graph);
Status destroy_node(Handle node);
Status set_dependency(Handle graph, Handle from, Handle to, bool exists);
Status clone_graph(Handle* out, Handle graph);

// Before CUDA 12, a pointer stands in the place of `flags`. Its lowest bit, the only one that we read, is 0.
Status instantiate_graph(Handle* instance, Handle graph, u64 flags);
// Fails unless the graph has the instance's shape.
Status update_instance(Handle instance, Handle graph);
Status launch_graph(Handle instance, Handle stream);
// For a child graph: its nodes, one after another.
Status submit_nodes(Handle graph, Handle stream);

}  // namespace cuwhy::device
