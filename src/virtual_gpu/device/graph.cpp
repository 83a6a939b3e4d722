#include "virtual_gpu/device/graph.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "virtual_gpu/device/capture.h"
#include "virtual_gpu/device/conditional.h"
#include "virtual_gpu/device/graph_memory.h"
#include "virtual_gpu/device/machine.h"
#include "virtual_gpu/device/work/order.h"

namespace cuwhy::device {
namespace {

constexpr size_t kMostBranches = 32;

Node* refuse_node() {
  refuse_argument("was given a node that was destroyed, or is not of this graph");
  return nullptr;
}

// Nodes keep their order as far as their dependencies allow.
Status sort_nodes(std::vector<Node>& sorted, Graph& graph) {
  enum Mark : u8 { kNew, kOpen, kDone };
  std::vector<Mark> marks(graph.nodes.size());
  for (Node& root : graph.nodes) {
    for (std::vector<Node*> path{&root}; !path.empty();) {
      const Node& node = *path.back();
      Mark& mark = marks[&node - graph.nodes.data()];
      if (mark == kNew) {
        mark = kOpen;
        for (const Handle dependency : node.dependencies) {
          path.push_back(graph.find(dependency));
          if (marks[path.back() - graph.nodes.data()] == kOpen)
            return refuse_argument("was given a graph with a cycle");
        }
        continue;
      }
      if (std::exchange(mark, kDone) == kOpen) sorted.push_back(node);
      path.pop_back();
    }
  }
  for (Node& node : sorted) {
    if (!node.conditional) continue;
    node.conditional = std::make_shared<Conditional>(*node.conditional);
    for (std::shared_ptr<Graph>& body : node.conditional->bodies) {
      const auto original = std::exchange(body, std::make_shared<Graph>(Graph{.resources = body->resources}));
      CUWHY_TRY(sort_nodes(body->nodes, *original));
    }
  }
  return Status::Success;
}

bool has_branches(const std::vector<Node>& sorted) {
  const auto are_apart = [](const Node& one, const Node& next) {
    return std::ranges::count(next.dependencies, one.handle) == 0;
  };
  return std::ranges::adjacent_find(sorted, are_apart) != sorted.end();
}

Status submit_node(const Node& node, Stream& stream) {
  if (!node.is_enabled) return Status::Success;
  if (node.conditional) {
    return submit_conditional(*node.conditional, stream, [&stream](const Graph& body) {
      for (const Node& inner : body.nodes) CUWHY_TRY(submit_node(inner, stream));
      return Status::Success;
    });
  }
  for (const SharedOperation& operation : node.operations) {
    // A finding points at the line that the work was captured from.
    this_thread().work_site = &operation->site;
    const Status status = submit(stream, operation);
    this_thread().work_site = nullptr;
    CUWHY_TRY(status);
  }
  return Status::Success;
}

// Each branch runs in a stream of its own, so that the stream check sees which nodes are in no order.
Status submit_in_branches(GraphInstance& instance, Stream& target) {
  const SharedStamp start = stamp(target);
  std::vector<Handle> last_nodes;
  std::unordered_map<Handle, SharedStamp> ends;
  for (const Node& node : instance.nodes) {
    size_t branch = std::ranges::find_first_of(last_nodes, node.dependencies) - last_nodes.begin();
    if (branch == kMostBranches) branch = ends.size() % kMostBranches;
    if (branch == last_nodes.size()) last_nodes.push_back(0);
    if (branch > instance.branches.size()) instance.branches.push_back(hidden_stream(target.device));
    Stream& stream = branch == 0 ? target : *instance.branches[branch - 1];
    if (std::exchange(last_nodes[branch], node.handle) == 0) CUWHY_TRY(wait_for_stamp(stream, start));
    for (const Handle dependency : node.dependencies) CUWHY_TRY(wait_for_stamp(stream, ends[dependency]));
    CUWHY_TRY(submit_node(node, stream));
    ends[node.handle] = stamp(stream);
  }
  for (const Handle last : last_nodes) CUWHY_TRY(wait_for_stamp(target, ends[last]));
  return Status::Success;
}

}  // namespace

Node* Graph::find(Handle node) {
  const auto found = std::ranges::lower_bound(nodes, node, {}, &Node::handle);
  return found != nodes.end() && found->handle == node ? &*found : nullptr;
}

HandleTable<Graph>& graphs() {
  static auto& table = *new HandleTable<Graph>("a graph");
  return table;
}

HandleTable<GraphInstance>& graph_instances() {
  static auto& table = *new HandleTable<GraphInstance>("an executable graph");
  return table;
}

Node* find_node(Handle node) {
  for (const auto& [handle, graph] : graphs().all()) {
    if (Node* found = graph->find(node)) return found;
  }
  return refuse_node();
}

Node* find_node(Handle instance, Handle node) {
  const auto owner = graph_instances().find(instance);
  if (!owner) return nullptr;
  const auto found = std::ranges::find(owner->nodes, node, &Node::handle);
  return found != owner->nodes.end() ? &*found : refuse_node();
}

Status set_work(Node* node, NodeType type, const NodeWork& submit_to) {
  if (node == nullptr) return Status::InvalidValue;
  if (node->type != type) return refuse_argument("was given a node of another type");
  const auto scratch = std::make_shared<Graph>();
  const SharedStream stream = hidden_stream(this_thread().device);
  stream->capture = std::make_shared<Capture>(Capture{.graph = scratch});
  CUWHY_TRY(with_handle(stream, submit_to));
  node->operations.clear();
  for (const Node& step : scratch->nodes) node->operations.push_back(step.operations.front());
  return Status::Success;
}

Status add_node(Handle* out, Handle graph, std::span<const Handle> dependencies, NodeType type,
                const NodeWork& submit_to) {
  const auto owner = graphs().find(graph);
  if (!owner) return Status::InvalidValue;
  if (out == nullptr || (dependencies.data() == nullptr && !dependencies.empty()))
    return refuse_argument("was given a null pointer");
  for (const Handle dependency : dependencies) {
    if (owner->find(dependency) == nullptr)
      return refuse_argument("was given a dependency that is not of this graph");
  }
  Node node{.type = type, .dependencies = {dependencies.begin(), dependencies.end()}};
  CUWHY_TRY(set_work(&node, type, submit_to));
  *out = owner->nodes.emplace_back(std::move(node)).handle;
  return Status::Success;
}

Status destroy_graph(Handle graph) {
  const auto found = graphs().find(graph);
  if (!found) return Status::InvalidResourceHandle;
  for (const Node& node : found->nodes) {
    if (!node.conditional) continue;
    for (const Handle body : node.conditional->body_handles) CUWHY_TRY(destroy_graph(body));
  }
  return graphs().remove(graph);
}

Status destroy_node(Handle node) {
  if (find_node(node) == nullptr) return Status::InvalidValue;
  for (const auto& [handle, graph] : graphs().all()) {
    std::erase_if(graph->nodes, [node](const Node& each) { return each.handle == node; });
    for (Node& other : graph->nodes) std::erase(other.dependencies, node);
  }
  return Status::Success;
}

Status set_dependency(Handle graph, Handle from, Handle to, bool exists) {
  const auto owner = graphs().find(graph);
  if (!owner) return Status::InvalidValue;
  Node* const node = owner->find(to);
  if (node == nullptr || owner->find(from) == nullptr)
    return refuse_argument("was given a node that is not of this graph");
  if ((std::ranges::count(node->dependencies, from) > 0) == exists)
    return refuse_argument(exists ? "was given a dependency that exists"
                                  : "was given a dependency that does not exist");
  exists ? node->dependencies.push_back(from) : static_cast<void>(std::erase(node->dependencies, from));
  return Status::Success;
}

Status clone_graph(Handle* out, Handle graph) {
  const auto original = graphs().find(graph);
  if (!original) return Status::InvalidValue;
  if (std::ranges::count(original->nodes, NodeType::Conditional, &Node::type) > 0)
    return refuse_argument("cannot clone a graph with conditional nodes", Status::NotSupported);
  const auto clone = std::make_shared<Graph>(*original);
  for (Node& node : clone->nodes) node.original = std::exchange(node.handle, new_handle());
  for (Node& node : clone->nodes) {
    for (Handle& dependency : node.dependencies)
      dependency = clone->nodes[original->find(dependency) - original->nodes.data()].handle;
  }
  return graphs().add(clone, out);
}

Status instantiate_graph(Handle* instance, Handle graph, u64 flags) {
  constexpr u64 kAutoFreeOnLaunch = 1;
  const auto made = std::make_shared<GraphInstance>(GraphInstance{graphs().find(graph)});
  if (!made->graph) return Status::InvalidValue;
  CUWHY_TRY(sort_nodes(made->nodes, *made->graph));
  made->frees_on_launch = (flags & kAutoFreeOnLaunch) != 0;
  if (has_branches(made->nodes)) start_stream_check();
  return graph_instances().add(made, instance);
}

Status update_instance(Handle instance, Handle graph) {
  const auto found = graph_instances().find(instance);
  const auto source = graphs().find(graph);
  if (!found || !source) return Status::InvalidValue;
  std::vector<Node> nodes;
  CUWHY_TRY(sort_nodes(nodes, *source));
  std::unordered_map<Handle, Handle> counterparts;
  const auto is_alike = [&](const Node& own, const Node& other) {
    counterparts[other.handle] = own.handle;
    return own.type == other.type && std::ranges::equal(own.dependencies, other.dependencies, {}, {},
                                                        [&](Handle node) { return counterparts[node]; });
  };
  // Programs try an update first, and instantiate anew if it fails.
  if (!std::ranges::equal(found->nodes, nodes, is_alike)) return Status::GraphExecUpdateFailure;
  for (size_t index = 0; index < nodes.size(); ++index) {
    found->nodes[index].operations = nodes[index].operations;
    found->nodes[index].conditional = nodes[index].conditional;
  }
  found->graph = source;
  return Status::Success;
}

Status launch_graph(Handle instance, Handle stream) {
  const auto found = graph_instances().find(instance);
  const SharedStream target = find_stream(stream);
  if (!found || !target) return Status::InvalidResourceHandle;
  if (!target->capture) CUWHY_TRY(wait_for_stamp(*target, found->last_launch_done));
  end_overlap(*target);
  CUWHY_TRY(reset_conditions(*found->graph, *target));
  if (found->frees_on_launch) CUWHY_TRY(submit_automatic_frees(*target, *found->graph));
  if (!target->capture && !blocked_by_capture(*target) && checks_streams()) {
    CUWHY_TRY(submit_in_branches(*found, *target));
  } else {
    for (const Node& node : found->nodes) CUWHY_TRY(submit_node(node, *target));
  }
  // The graph's memory outlives the work, even if the program destroys the graph at once.
  CUWHY_TRY(submit(*target, [graph = found->graph] { return Status::Success; }));
  end_overlap(*target);
  if (!target->capture) found->last_launch_done = stamp(*target);
  return Status::Success;
}

Status submit_nodes(Handle graph, Handle stream) {
  const auto found = graphs().find(graph);
  if (!found) return Status::InvalidValue;
  std::vector<Node> nodes;
  CUWHY_TRY(sort_nodes(nodes, *found));
  const SharedStream target = find_stream(stream);
  for (const Node& node : nodes) CUWHY_TRY(submit_node(node, *target));
  return submit(*target, [found] { return Status::Success; });
}

}  // namespace cuwhy::device
