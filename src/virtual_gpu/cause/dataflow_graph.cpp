#include "virtual_gpu/cause/dataflow_graph.h"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "virtual_gpu/engine/execution/access.h"
#include "virtual_gpu/engine/windows.h"

namespace cuwhy::cause {
namespace {

using engine::Block;
using engine::Op;
using engine::Opcode;
using engine::Slot;

constexpr size_t kMostNodes = 1 << 21;
// Following every lane would take a thousand times the memory, so lanes are added as values lead to them.
constexpr int kMostRuns = 6;
constexpr size_t kMostLanes = 64;

u64 address_in(const Block& block, const Op& op, u32 lane) {
  return address_of(block, pattern_of(op, engine::AccessKind::Read), lane);
}

class Tracer : public engine::Listener {
 public:
  Tracer(const engine::Program& program, const engine::Fault& fault, const std::set<u32>& lanes)
      : fault_(fault) {
    graph.program = &program;
    for (const u32 lane : lanes) registers_[lane].assign(program.register_count, kNoNode);
    for (u32 number = 0; number < program.presets.size(); ++number)
      presets_[program.presets[number].slot.index] = number;
  }

  void before(Block& block, const Op& op) override {
    if (graph.program->number_of(op) == fault_.op && block.active().mask.has(fault_.thread))
      arrive(block, op);
    if (graph.nodes.size() > kMostNodes) throw Stop{};
    if (op.opcode == Opcode::Store || op.opcode == Opcode::Atomic) note_store(block, op);
    pending_.clear();
    for (const auto& followed : registers_) {
      if (!block.active().mask.has(followed.first)) continue;
      for (u32 output = 0; output < op.output_count; ++output) {
        Node node = node_for(block, op, followed.first, output);
        node.wide = op.output(output).wide;
        pending_.push_back({node, op.output(output), followed.first});
      }
    }
  }

  void after(Block& block, const Op& /*op*/) override {
    for (auto& [node, slot, lane] : pending_) {
      node.value = block.registers.value(slot, lane);
      registers_[lane][slot.index] = add(node);
    }
  }

  void before_branch(Block& block, const engine::BasicBlock& from) override {
    if (!block.active().mask.has(fault_.thread)) return;
    graph.decisions.push_back(
        {read(block, from.condition, fault_.thread), static_cast<u32>(&from - graph.program->blocks.data())});
  }

  DataflowGraph graph;
  bool arrived = false;

 private:
  struct Pending {
    Node node;
    Slot slot;
    u32 lane;
  };

  struct Stored {
    NodeId node;
    u32 lane;
    u32 size;
  };

  NodeId add(const Node& node) {
    graph.nodes.push_back(node);
    return graph.nodes.size() - 1;
  }

  void arrive(Block& block, const Op& op) {
    const bool is_access = fault_.size != 0;
    if (is_access && address_in(block, op, fault_.thread) != fault_.address)
      return static_cast<void>(++graph.turn);
    if (is_access) graph.address = read(block, op.input(0), fault_.thread);
    arrived = true;
    throw Stop{};
  }

  // A register that a return has restored no longer holds its last node's value.
  NodeId read(const Block& block, Slot slot, u32 lane) {
    const u64 value = block.registers.value(slot, lane);
    const auto followed = registers_.find(lane);
    if (followed == registers_.end())
      return add({.kind = Node::Kind::Untraced, .lane = static_cast<u16>(lane), .value = value});
    NodeId& id = followed->second[slot.index];
    if (id != kNoNode && graph.nodes[id].value == value) return id;
    const auto preset = presets_.find(slot.index);
    if (preset == presets_.end()) return id = add({.wide = slot.wide != 0, .value = value});
    return id = add({.kind = Node::Kind::Preset,
                     .wide = slot.wide != 0,
                     .source = preset->second,
                     .value = value});
  }

  void note_store(Block& block, const Op& op) {
    const auto values = op.inputs().subspan(1);
    const u32 size = size_of(op.type);
    block.active().for_each([&](u32 lane) {
      const u64 address = address_in(block, op, lane);
      const u8* bytes =
          engine::is_in_window(address) ? block.memory.readable(address, op.size, lane) : nullptr;
      if (bytes == nullptr) return;
      if (op.opcode == Opcode::Atomic) return static_cast<void>(stored_.erase(bytes));
      for (size_t element = 0; element < values.size(); ++element) {
        stored_[bytes + element * size] = {
            registers_.contains(lane) ? read(block, values[element], lane) : kNoNode, lane, size};
      }
    });
  }

  Node loaded(Block& block, const Op& op, u32 lane, u32 element) {
    const u32 size = size_of(op.type);
    const u64 address = address_in(block, op, lane) + u64{element} * size;
    const u32 number = graph.program->number_of(op);
    if (!engine::is_in_window(address)) {
      return {.kind = Node::Kind::Loaded,
              .is_read_by_all = block.registers[op.input(0)].shape == engine::kUniform,
              .source = number,
              .address = address};
    }
    const auto found = stored_.find(block.memory.readable(address, size, lane));
    if (found == stored_.end() || found->second.size != size) return {};
    if (found->second.node == kNoNode)
      return {.kind = Node::Kind::Untraced, .lane = static_cast<u16>(found->second.lane)};
    return copy_of(found->second.node);
  }

  static Node copy_of(NodeId original) {
    Node node{.kind = Node::Kind::Copied};
    node.inputs[0] = original;
    return node;
  }

  Node node_for(Block& block, const Op& op, u32 lane, u32 output) {
    if (op.opcode == Opcode::Load) return loaded(block, op, lane, output);
    if (op.opcode == Opcode::Shuffle) {
      return copy_of(
          read(block, op.input(0),
               lane / engine::kWarpSize * engine::kWarpSize + block.registers.value(op.input(1), lane)));
    }
    if (!op.is_lanewise()) return {};
    Node node{.kind = Node::Kind::Computed, .source = graph.program->number_of(op)};
    for (u32 input = 0; input < op.input_count; ++input)
      node.inputs[input] = read(block, op.input(input), lane);
    return node;
  }

  const engine::Fault& fault_;
  std::map<u32, std::vector<NodeId>> registers_;  // By followed lane.
  std::unordered_map<u32, u32> presets_;          // By slot.
  std::unordered_map<const u8*, Stored> stored_;
  std::vector<Pending> pending_;
};

// False if the fault depends on no lane that is not followed yet.
bool add_lanes(const DataflowGraph& graph, std::set<u32>& lanes) {
  std::vector<NodeId> roots = graph.last_conditions();
  roots.push_back(graph.address);
  const size_t before = lanes.size();
  for (const NodeId id : graph.slice(roots)) {
    if (graph.nodes[id].kind == Node::Kind::Untraced && lanes.size() < kMostLanes)
      lanes.insert(graph.nodes[id].lane);
  }
  return lanes.size() > before;
}

}  // namespace

std::vector<NodeId> DataflowGraph::last_conditions() const {
  std::vector<NodeId> conditions;
  for (size_t back = 1; back <= std::min(kLastDecisions, decisions.size()); ++back)
    conditions.push_back(decisions[decisions.size() - back].condition);
  return conditions;
}

std::vector<NodeId> DataflowGraph::slice(std::vector<NodeId> roots) const {
  std::vector<bool> seen(nodes.size());
  std::vector<NodeId> found;
  while (!roots.empty()) {
    const NodeId id = roots.back();
    roots.pop_back();
    if (id == kNoNode || seen[id]) continue;
    seen[id] = true;
    found.push_back(id);
    roots.insert(roots.end(), nodes[id].inputs.begin(), nodes[id].inputs.end());
  }
  std::sort(found.rbegin(), found.rend());
  return found;
}

std::optional<DataflowGraph> trace_to_fault(Rerun& rerun, const engine::Fault& fault,
                                            const std::optional<Patch>& patch) {
  std::set<u32> lanes{fault.thread};
  std::optional<DataflowGraph> graph;
  for (int run = 0; run < kMostRuns && (!graph || add_lanes(*graph, lanes)); ++run) {
    Tracer tracer(*rerun.config().kernel->program, fault, lanes);
    rerun.run(tracer, patch);
    if (!tracer.arrived) break;
    graph = std::move(tracer.graph);
  }
  return graph;
}

}  // namespace cuwhy::cause
