#include "virtual_gpu/cause/base_pointer.h"

#include <map>
#include <set>

#include "virtual_gpu/engine/windows.h"

namespace cuwhy::cause {
namespace {

using engine::Opcode;

// The inputs that are added into a node as they are.
std::vector<NodeId> summands(const DataflowGraph& graph, const Node& node) {
  if (node.kind == Node::Kind::Copied) return {node.inputs[0]};
  if (node.kind != Node::Kind::Computed) return {};
  switch (graph.op_of(node).opcode) {
    case Opcode::Add:
    case Opcode::Or:
    case Opcode::And:
      return {node.inputs[0], node.inputs[1]};
    case Opcode::Move:
    case Opcode::Subtract:
    case Opcode::Widen:
    case Opcode::Narrow:
      return {node.inputs[0]};
    case Opcode::MultiplyAdd:
      return {node.inputs[2]};
    case Opcode::Select:
      return {node.inputs[graph.nodes[node.inputs[2]].value != 0 ? 0 : 1]};
    default:
      return {};
  }
}

// The start of what a generic pointer points into, or just past.
std::optional<u64> owner_of(u64 pointer, const engine::LaunchConfig& config) {
  const engine::Program& program = *config.kernel->program;
  u64 start = 0;
  u64 size = 0;
  if (engine::window_of(pointer) == engine::kSharedWindow &&
      engine::shared_array_at(pointer) < program.shared_arrays.size()) {
    start = engine::kSharedWindow + engine::shared_address(engine::shared_array_at(pointer));
  } else if (engine::window_of(pointer) == engine::kLocalWindow) {
    start = engine::local_address(engine::local_array_at(pointer), engine::local_depth_at(pointer));
  } else if (const auto allocation = config.memory->nearest(pointer)) {
    start = allocation->address;
    size = allocation->size;
  }
  return start != 0 && pointer - start <= size ? std::optional(start) : std::nullopt;
}

}  // namespace

std::optional<u64> find_base_pointer(const DataflowGraph& graph, const engine::LaunchConfig& config,
                                     engine::Space space) {
  std::map<u64, u64> pointers;  // By owner.
  std::set<NodeId> seen;
  for (std::vector<NodeId> pending{graph.address}; !pending.empty();) {
    const NodeId id = pending.back();
    pending.pop_back();
    if (id == kNoNode || !seen.insert(id).second) continue;
    const Node& node = graph.nodes[id];
    const auto parts = summands(graph, node);
    pending.insert(pending.end(), parts.begin(), parts.end());
    if (!parts.empty()) continue;
    const bool is_constant =
        node.kind == Node::Kind::Preset && graph.preset_of(node).kind == engine::Preset::Kind::Constant;
    const bool may_be_shared = is_constant && node.value <= ~0U && space != engine::Space::Global;
    const u64 pointer = may_be_shared ? engine::kSharedWindow + node.value : node.value;
    if (const auto owner = owner_of(pointer, config)) pointers[*owner] = pointer;
  }
  if (pointers.size() != 1) return std::nullopt;
  return pointers.begin()->second;
}

}  // namespace cuwhy::cause
