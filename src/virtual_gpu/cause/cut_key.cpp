#include "virtual_gpu/cause/cut_key.h"

#include <algorithm>
#include <cstring>

namespace cuwhy::cause {
namespace {

using engine::Opcode;

constexpr size_t kMostSources = 8;
constexpr u64 kLargestTable = u64{1} << 28;

std::optional<i64> word_at(const memory::AddressSpace& memory, u64 address) {
  const memory::Extent extent = memory.extent_at(address);
  const u64 offset = address - extent.address;
  i64 word = 0;
  if (address % sizeof word != 0 || offset >= extent.size || extent.size - offset < sizeof word) return {};
  std::memcpy(&word, extent.data + offset, sizeof word);
  return word;
}

// In another place than `except`: the keys that are looked for may lie in the same allocation.
bool holds(const memory::Extent& table, i64 key, u64 except) {
  for (u64 offset = 0; offset + sizeof key <= std::min(table.size, kLargestTable); offset += sizeof key) {
    if (std::memcmp(table.data + offset, &key, sizeof key) == 0 && table.address + offset != except)
      return true;
  }
  return false;
}

// The thread has compared `key` with a loaded `entry`.
std::optional<CutKey> examine(const DataflowGraph& graph, const memory::AddressSpace& memory, NodeId key,
                              const Node& entry) {
  const auto sought = static_cast<i64>(graph.nodes[key].value);
  const bool is_signed = sought == static_cast<i32>(sought);
  if (entry.kind != Node::Kind::Loaded || !entry.wide || !(is_signed || sought == static_cast<u32>(sought)))
    return std::nullopt;
  const memory::Extent table = memory.extent_at(entry.address);
  size_t sources = 0;
  for (const NodeId id : graph.slice({key})) {
    const Node& source = graph.nodes[id];
    if (source.kind != Node::Kind::Loaded) continue;
    if (++sources > kMostSources) break;
    // The compiler may have loaded only the half that is kept.
    const auto whole = word_at(memory, source.address);
    if (!whole) continue;
    const i64 cut = is_signed ? i64{static_cast<i32>(*whole)} : i64{static_cast<u32>(*whole)};
    const auto held = static_cast<i64>(static_cast<u64>(*whole) - cut + sought);
    if (cut != *whole && holds(table, held, source.address) && !holds(table, sought, source.address))
      return CutKey{source.address, *whole, cut, sought, held};
  }
  return std::nullopt;
}

}  // namespace

std::optional<CutKey> find_cut_key(const DataflowGraph& graph, const memory::AddressSpace& memory) {
  size_t comparisons = 0;
  for (const NodeId id : graph.slice(graph.last_conditions())) {
    const Node& node = graph.nodes[id];
    if (node.kind != Node::Kind::Computed) continue;
    const Opcode opcode = graph.op_of(node).opcode;
    if (opcode != Opcode::Equal && opcode != Opcode::NotEqual) continue;
    if (++comparisons > kLastDecisions) break;
    for (const int side : {0, 1}) {
      const auto found = examine(graph, memory, node.inputs[side], graph.nodes[node.inputs[1 - side]]);
      if (found) return found;
    }
  }
  return std::nullopt;
}

}  // namespace cuwhy::cause
