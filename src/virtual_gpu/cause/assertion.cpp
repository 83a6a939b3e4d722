#include "virtual_gpu/cause/assertion.h"

#include <algorithm>
#include <unordered_map>

namespace cuwhy::cause {

bool asserts_range_of(const DataflowGraph& graph, u64 address) {
  if (graph.decisions.empty()) return false;
  struct Sources {
    bool value = false;
    bool others = false;  // Constants do not count.
  };
  std::unordered_map<NodeId, Sources> sources;
  std::vector<NodeId> slice = graph.slice({graph.decisions.back().condition});
  std::ranges::reverse(slice);
  for (const NodeId id : slice) {
    const Node& node = graph.nodes[id];
    Sources own;
    if (node.kind != Node::Kind::Computed && node.kind != Node::Kind::Copied) {
      own.value = node.kind == Node::Kind::Loaded && node.address == address;
      own.others = !own.value && !graph.is_constant(node);
    }
    // The value may meet others in a comparison, whose outcome only logic takes further.
    const bool is_logic = node.kind != Node::Kind::Computed || graph.op_of(node).type == ptx::Type::Pred ||
                          graph.op_of(node).opcode == engine::Opcode::Move;
    for (const NodeId input : node.inputs) {
      if (input == kNoNode) continue;
      const Sources& given = sources[input];
      if (given.value && given.others && !is_logic) return false;
      own.value |= given.value;
      own.others |= given.others;
    }
    sources[id] = own;
  }
  return true;
}

}  // namespace cuwhy::cause
