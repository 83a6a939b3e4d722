#include "virtual_gpu/cause/cut_pointer.h"

namespace cuwhy::cause {

std::optional<u64> find_cut_pointer(const DataflowGraph& graph, const memory::AddressSpace& memory,
                                    u64 address) {
  if (address != static_cast<u32>(address) && static_cast<i64>(address) != static_cast<i32>(address))
    return std::nullopt;
  const std::vector<memory::Allocation> allocations = memory.live_allocations();
  for (const NodeId id : graph.slice({graph.address})) {
    const Node& node = graph.nodes[id];
    if (node.kind != Node::Kind::Loaded && !graph.is_preset(node, engine::Preset::Kind::Parameter)) continue;
    for (const memory::Allocation& each : allocations) {
      if (static_cast<u32>(address - each.address) >= each.size) continue;
      if (each.contains(node.value, 1)) return node.value;
      // Allocations start at random places, so equal lower halves are no accident.
      if (static_cast<u32>(node.value) == static_cast<u32>(each.address)) return each.address;
    }
  }
  return std::nullopt;
}

}  // namespace cuwhy::cause
