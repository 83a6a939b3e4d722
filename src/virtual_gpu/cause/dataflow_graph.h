// Every value that the faulting thread computed, and what it was computed from.
#pragma once

#include <optional>
#include <vector>

#include "virtual_gpu/cause/rerun.h"

namespace cuwhy::cause {

using NodeId = u32;
inline constexpr NodeId kNoNode = ~0U;

struct Node {
  enum class Kind : u8 {
    Unknown,
    Preset,
    Computed,  // By a lanewise op.
    Copied,    // Through shared or local memory, or from another lane: its one input.
    Loaded,    // From global memory, at `address`.
    Untraced,  // From `lane`, which was not followed.
  };

  Kind kind = Kind::Unknown;
  bool wide = false;
  bool is_read_by_all = false;  // Loaded from an address that is the same in every thread.
  u16 lane = 0;
  u32 source = 0;  // The op's or the preset's number.
  std::array<NodeId, 4> inputs{kNoNode, kNoNode, kNoNode, kNoNode};
  u64 value = 0;
  u64 address = 0;
};

struct Decision {
  NodeId condition = kNoNode;
  u32 block = 0;  // The basic block that ends in the branch.
};

// How many of the faulting thread's branches the walk goes back through.
inline constexpr size_t kLastDecisions = 16;

// Inputs come before the nodes that use them.
struct DataflowGraph {
  const engine::Program* program = nullptr;
  std::vector<Node> nodes;
  std::vector<Decision> decisions;  // The faulting thread's branches, in order.
  NodeId address = kNoNode;         // Without the op's offset; none for an assertion.
  u64 turn = 0;                     // How often the thread had run the faulting op before.

  const engine::Op& op_of(const Node& node) const { return program->ops[node.source]; }
  const engine::Preset& preset_of(const Node& node) const { return program->presets[node.source]; }
  bool is_preset(const Node& node, engine::Preset::Kind kind) const {
    return node.kind == Node::Kind::Preset && preset_of(node).kind == kind;
  }
  bool is_constant(const Node& node) const { return is_preset(node, engine::Preset::Kind::Constant); }
  // Of the last decisions, latest first.
  std::vector<NodeId> last_conditions() const;
  // What these depend on, themselves included, latest first. The walk ends at loaded values.
  std::vector<NodeId> slice(std::vector<NodeId> roots) const;
};

// The second run may see changed memory. There is a graph only if it reaches the same instruction, in the
// same thread, with the same address.
std::optional<DataflowGraph> trace_to_fault(Rerun& rerun, const engine::Fault& fault,
                                            const std::optional<Patch>& patch = {});

}  // namespace cuwhy::cause
