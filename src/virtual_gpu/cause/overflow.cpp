#include "virtual_gpu/cause/overflow.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <unordered_map>

namespace cuwhy::cause {
namespace {

using engine::Opcode;

// A node's value had no operation overflowed, and the first one that did.
struct Exact {
  i64 value = 0;
  NodeId culprit = kNoNode;
};

i64 actual(const Node& node) {
  return node.wide ? static_cast<i64>(node.value) : static_cast<i32>(node.value);
}

// Floats are carried as their bits. The one plain computation with an integer type is a conversion to them.
std::optional<i128> evaluate_with_floats(const engine::Op& op, const std::array<i128, 3>& in) {
  u64 bits = 0;
  if (is_float(op.type)) {
    bits = op.function->scalar(
        std::array{static_cast<u64>(in[0]), static_cast<u64>(in[1]), static_cast<u64>(in[2])}.data());
  } else if (op.type >= ptx::Type::U8 && op.input_count == 1) {
    bits = op.output().wide ? std::bit_cast<u64>(static_cast<double>(in[0]))
                            : std::bit_cast<u32>(static_cast<float>(in[0]));
  } else {
    return std::nullopt;
  }
  return actual({.wide = op.output().wide != 0, .value = bits});
}

// Remainders and masks are missing on purpose: whoever takes one expects the high bits to go.
std::optional<i128> evaluate(const engine::Op& op, const std::array<i128, 3>& in) {
  constexpr i128 kWidest = 63;
  switch (op.opcode) {
    case Opcode::Move:
    case Opcode::Widen:
    case Opcode::Narrow:
      return in[0];
    case Opcode::Add:
      return in[0] + in[1];
    case Opcode::Subtract:
      return in[0] - in[1];
    case Opcode::Negate:
      return -in[0];
    case Opcode::Multiply:
    case Opcode::MultiplyWide:
      return in[0] * in[1];
    case Opcode::MultiplyAdd:
      return in[0] * in[1] + in[2];
    case Opcode::Divide:
      return in[1] == 0 ? std::nullopt : std::optional(in[0] / in[1]);
    case Opcode::ShiftLeft:
      return in[0] << std::clamp<i128>(in[1], 0, kWidest);
    case Opcode::ShiftRight:
      return in[0] >> std::clamp<i128>(in[1], 0, kWidest);
    case Opcode::Minimum:
      return std::min(in[0], in[1]);
    case Opcode::Maximum:
      return std::max(in[0], in[1]);
    case Opcode::Select:
      return in[2] != 0 ? in[0] : in[1];
    default:
      return std::nullopt;
  }
}

class WideArithmetic {
 public:
  explicit WideArithmetic(const DataflowGraph& graph) : graph_(graph) {
    std::vector<NodeId> slice = graph.slice({graph.address});
    std::reverse(slice.begin(), slice.end());
    for (const NodeId id : slice) exact_[id] = compute(id);
  }

  const Exact& operator[](NodeId id) const { return exact_.at(id); }

 private:
  // Hashes wrap on purpose, and multiply by a large constant to do so.
  bool is_hash(const Node& node) const {
    constexpr i64 kLargeFactor = 1 << 24;
    const Opcode opcode = graph_.op_of(node).opcode;
    const auto is_large_constant = [this](NodeId id) {
      const Node& factor = graph_.nodes[id];
      return factor.kind == Node::Kind::Preset &&
             graph_.preset_of(factor).kind == engine::Preset::Kind::Constant &&
             (actual(factor) >= kLargeFactor || actual(factor) <= -kLargeFactor) && factor.value % 2 == 1;
    };
    return (opcode == Opcode::Multiply || opcode == Opcode::MultiplyAdd) &&
           (is_large_constant(node.inputs[0]) || is_large_constant(node.inputs[1]));
  }

  Exact compute(NodeId id) const {
    const Node& node = graph_.nodes[id];
    const Exact as_it_was{actual(node)};
    if (node.kind == Node::Kind::Copied && exact_.at(node.inputs[0]).culprit != kNoNode)
      return exact_.at(node.inputs[0]);
    if (node.kind != Node::Kind::Computed || is_hash(node)) return as_it_was;
    const engine::Op& op = graph_.op_of(node);
    if (size_of(op.type) < 4) return as_it_was;
    // These read their inputs' top bit as the type says; to the others it makes no difference.
    const bool sign_matters = op.opcode == Opcode::Widen || op.opcode == Opcode::MultiplyWide ||
                              op.opcode == Opcode::Divide || op.opcode == Opcode::ShiftRight ||
                              op.opcode == Opcode::Minimum || op.opcode == Opcode::Maximum;
    std::array<i128, 3> in{};
    NodeId culprit = kNoNode;
    for (u32 input = 0; input < std::min<u32>(op.input_count, in.size()); ++input) {
      const Node& source = graph_.nodes[node.inputs[input]];
      const Exact& known = exact_.at(node.inputs[input]);
      const i128 as_read = sign_matters && !is_signed(op.type) ? i128{source.value} : actual(source);
      // A result of up to 2^32 has not overflowed if it is read without a sign.
      const bool differs = known.culprit != kNoNode && known.value != as_read;
      in[input] = differs ? known.value : as_read;
      if (differs) culprit = std::min(culprit, known.culprit);
    }
    const bool carries_on = op.opcode == Opcode::Compute && culprit != kNoNode;
    const auto result = carries_on ? evaluate_with_floats(op, in) : evaluate(op, in);
    if (!result || *result != static_cast<i64>(*result) || *result == actual(node)) return as_it_was;
    return {static_cast<i64>(*result), std::min(culprit, id)};
  }

  const DataflowGraph& graph_;
  std::unordered_map<NodeId, Exact> exact_;
};

std::string spell(const DataflowGraph& graph, const Node& node) {
  const auto input = [&](u32 number) { return actual(graph.nodes[node.inputs[number]]); };
  switch (graph.op_of(node).opcode) {
    case Opcode::Add:
      return fmt::format("{} + {}", input(0), input(1));
    case Opcode::Subtract:
      return fmt::format("{} - {}", input(0), input(1));
    case Opcode::Multiply:
      return fmt::format("{} * {}", input(0), input(1));
    case Opcode::MultiplyAdd:
      return fmt::format("{} * {} + {}", input(0), input(1), input(2));
    case Opcode::ShiftLeft:
      return fmt::format("{} << {}", input(0), input(1));
    default:
      return "a conversion";
  }
}

}  // namespace

std::optional<Overflow> find_overflow(const DataflowGraph& graph) {
  const WideArithmetic exact(graph);
  const NodeId id = exact[graph.address].culprit;
  if (id == kNoNode) return std::nullopt;
  const Node& culprit = graph.nodes[id];
  return Overflow{culprit.source, spell(graph, culprit), actual(culprit), exact[id].value,
                  static_cast<u64>(exact[graph.address].value)};
}

}  // namespace cuwhy::cause
