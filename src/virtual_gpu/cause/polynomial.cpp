#include "virtual_gpu/cause/polynomial.h"

#include <algorithm>

namespace cuwhy::cause {
namespace {

using engine::Opcode;

constexpr size_t kMostNodes = 1 << 17;
constexpr size_t kMostTerms = 8;
constexpr size_t kMostFactors = 5;

i64 wrapping_product(i64 a, i64 b) { return static_cast<i64>(static_cast<u64>(a) * static_cast<u64>(b)); }

Polynomial constant(i64 value) { return value == 0 ? Polynomial{} : Polynomial{{{}, value}}; }

void add_term(Polynomial& total, const std::vector<NodeId>& factors, i64 coefficient) {
  i64& held = total[factors];
  held = static_cast<i64>(static_cast<u64>(held) + static_cast<u64>(coefficient));
  if (held == 0) total.erase(factors);
}

Polynomial sum(Polynomial a, const Polynomial& b) {
  for (const auto& [factors, coefficient] : b) add_term(a, factors, coefficient);
  return a;
}

Polynomial product(const Polynomial& a, const Polynomial& b) {
  Polynomial total;
  for (const auto& [left, one] : a) {
    for (const auto& [right, other] : b) {
      std::vector<NodeId> factors(left.size() + right.size());
      std::ranges::merge(left, right, factors.begin());
      add_term(total, factors, wrapping_product(one, other));
    }
  }
  return total;
}

}  // namespace

Polynomials::Polynomials(const DataflowGraph& graph) : graph_(graph) {
  std::vector<NodeId> roots = graph.last_conditions();
  roots.push_back(graph.address);
  std::vector<NodeId> slice = graph.slice(roots);
  if (slice.size() > kMostNodes) return;
  std::ranges::reverse(slice);
  for (const NodeId id : slice) {
    std::optional<Polynomial> polynomial = expand(graph.nodes[id]);
    if (!polynomial || polynomial->size() > kMostTerms) continue;
    u64 total = 0;
    size_t factors = 0;
    for (const auto& term : *polynomial) {
      total += static_cast<u64>(value_of(term));
      factors = std::max(factors, term.first.size());
    }
    // It differs where the op wrapped, cut bits off, or worked on floats.
    if (static_cast<i64>(total) == value_of(id) && factors <= kMostFactors)
      expanded_[id] = std::move(*polynomial);
  }
}

Polynomial Polynomials::of(NodeId id) const {
  const auto found = expanded_.find(id);
  return found == expanded_.end() ? Polynomial{{{id}, 1}} : found->second;
}

i64 Polynomials::value_of(NodeId id) const {
  const Node& node = graph_.nodes[id];
  return node.wide ? static_cast<i64>(node.value) : static_cast<i32>(node.value);
}

i64 Polynomials::value_of(const Polynomial::value_type& term) const {
  i64 value = term.second;
  for (const NodeId factor : term.first) value = wrapping_product(value, value_of(factor));
  return value;
}

std::optional<Polynomial> Polynomials::expand(const Node& node) const {
  const auto input = [&](u32 number) { return of(node.inputs[number]); };
  if (node.kind == Node::Kind::Copied) return input(0);
  if (graph_.is_constant(node))
    return constant(node.wide ? static_cast<i64>(node.value) : static_cast<i32>(node.value));
  if (node.kind != Node::Kind::Computed) return std::nullopt;
  // Adding `threadIdx.x` makes an index unsigned, so a negative one comes out 2^32 too large.
  const auto widened = [&](u32 number) {
    const bool wraps = size_of(graph_.op_of(node).type) == sizeof(u32) &&
                       !is_signed(graph_.op_of(node).type) && value_of(node.inputs[number]) < 0;
    return sum(input(number), constant(wraps ? i64{1} << 32 : 0));
  };
  switch (graph_.op_of(node).opcode) {
    case Opcode::Widen:
      return widened(0);
    case Opcode::MultiplyWide:
      return product(widened(0), widened(1));
    case Opcode::Move:
    case Opcode::Narrow:
      return input(0);
    case Opcode::Add:
    case Opcode::Or:
      return sum(input(0), input(1));
    case Opcode::Subtract:
      return sum(input(0), product(input(1), constant(-1)));
    case Opcode::Negate:
      return product(input(0), constant(-1));
    case Opcode::Multiply:
      return product(input(0), input(1));
    case Opcode::MultiplyAdd:
      return sum(product(input(0), input(1)), input(2));
    case Opcode::ShiftLeft:
      return product(input(0), constant(static_cast<i64>(u64{1} << graph_.nodes[node.inputs[1]].value % 64)));
    case Opcode::Select:
      return input(graph_.nodes[node.inputs[2]].value != 0 ? 0 : 1);
    case Opcode::And: {
      // These masks are conversions from an unsigned type.
      const u64 mask = graph_.nodes[node.inputs[1]].value;
      return mask == 0xff || mask == 0xffff || mask == 0xffffffff ? std::optional(input(0)) : std::nullopt;
    }
    default:
      return std::nullopt;
  }
}

}  // namespace cuwhy::cause
