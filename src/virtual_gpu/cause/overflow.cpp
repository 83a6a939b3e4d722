#include "virtual_gpu/cause/overflow.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cstring>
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

// Remainders and short masks are missing on purpose: whoever takes one expects the high bits to go.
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
    case Opcode::And: {
      // Such as `~15u`, on a value of 64 bits.
      const bool is_cut = op.output().wide && in[1] >> 32 == 0 && in[1] >> 12 == 0xFFFFF;
      return is_cut ? std::optional(in[0] & (in[1] | i128{-1} << 32)) : std::nullopt;
    }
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
  WideArithmetic(const DataflowGraph& graph, const engine::LaunchConfig& config, std::vector<NodeId> roots)
      : graph_(graph), config_(config) {
    std::vector<NodeId> slice = graph.slice(std::move(roots));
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

  // For a cast to 32 bits, a compiler reads only the lower half of an argument or an element.
  std::optional<i64> whole_of(const Node& node) const {
    const u8* bytes = nullptr;
    if (node.kind == Node::Kind::Loaded && size_of(graph_.op_of(node).type) == 4 && node.address % 8 == 0)
      bytes = config_.memory->extent_at(node.address).bytes_at(node.address, 8);
    if (graph_.is_preset(node, engine::Preset::Kind::Parameter) &&
        size_of(graph_.preset_of(node).type) == 4) {
      for (const engine::Parameter& each : config_.kernel->parameters) {
        if (each.offset == graph_.preset_of(node).value && each.size == 8)
          bytes = &config_.parameters[each.offset];
      }
    }
    if (bytes == nullptr) return std::nullopt;
    i64 whole = 0;
    std::memcpy(&whole, bytes, sizeof whole);
    // Otherwise the upper half may as well be the next element.
    const bool is_cut = actual(node) < 0 && whole > 0 && whole >> 32 < 16;
    return is_cut ? std::optional(whole) : std::nullopt;
  }

  Exact compute(NodeId id) const {
    const Node& node = graph_.nodes[id];
    const Exact as_it_was{actual(node)};
    if (const std::optional<i64> whole = whole_of(node)) return {*whole, id};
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
  const engine::LaunchConfig& config_;
  std::unordered_map<NodeId, Exact> exact_;
};

std::string spell(const DataflowGraph& graph, const Node& node) {
  const auto input = [&](u32 number) { return actual(graph.nodes[node.inputs[number]]); };
  switch (node.kind == Node::Kind::Computed ? graph.op_of(node).opcode : Opcode::Narrow) {
    case Opcode::And:
      return fmt::format("{} & {:#x}", input(0), input(1));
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

std::optional<Overflow> find_overflow(const DataflowGraph& graph, const engine::LaunchConfig& config) {
  const WideArithmetic exact(graph, config, {graph.address});
  const NodeId id = exact[graph.address].culprit;
  if (id == kNoNode) return std::nullopt;
  const Node& culprit = graph.nodes[id];
  const u32 op = (culprit.kind == Node::Kind::Preset ? graph.nodes[graph.address] : culprit).source;
  return Overflow{op, spell(graph, culprit), actual(culprit), exact[id].value,
                  static_cast<u64>(exact[graph.address].value)};
}

std::optional<Overflow> find_wrapped_bound(const DataflowGraph& graph, const engine::LaunchConfig& config) {
  const WideArithmetic exact(graph, config, graph.last_conditions());
  for (const NodeId id : graph.slice(graph.last_conditions())) {
    const Node& test = graph.nodes[id];
    if (test.kind != Node::Kind::Computed) continue;
    const engine::Op& op = graph.op_of(test);
    if ((op.opcode != Opcode::Less && op.opcode != Opcode::LessEqual) || is_float(op.type)) continue;
    const auto holds = [&](i128 left, i128 right) {
      return op.opcode == Opcode::Less ? left < right : left <= right;
    };
    std::array<i128, 2> read{};
    std::array<i128, 2> meant{};
    NodeId culprit = kNoNode;
    for (const int side : {0, 1}) {
      const NodeId input = test.inputs.at(side);
      const Node& node = graph.nodes[input];
      meant.at(side) = read.at(side) = is_signed(op.type) ? i128{actual(node)} : i128{node.value};
      // `n - 1` for an `n` of 0. Against a constant, compilers let a difference wrap on purpose.
      const bool fell_below_zero =
          side == 1 && node.kind == Node::Kind::Computed && actual(node) != read[1] &&
          exact[input].culprit == kNoNode &&
          (graph.op_of(node).opcode == Opcode::Add || graph.op_of(node).opcode == Opcode::Subtract) &&
          actual(graph.nodes[node.inputs[0]]) >= 0 && !graph.is_constant(graph.nodes[test.inputs[0]]);
      if (fell_below_zero || (exact[input].culprit != kNoNode && exact[input].value != read.at(side))) {
        meant.at(side) = exact[input].value;
        culprit = fell_below_zero ? input : exact[input].culprit;
      }
    }
    if (culprit == kNoNode || graph.nodes[culprit].kind != Node::Kind::Computed ||
        holds(read[0], read[1]) == holds(meant[0], meant[1]))
      continue;
    const Node& node = graph.nodes[culprit];
    return Overflow{node.source, spell(graph, node),
                    is_signed(op.type) ? i128{actual(node)} : i128{node.value}, exact[culprit].value};
  }
  return std::nullopt;
}

}  // namespace cuwhy::cause
