#include "virtual_gpu/cause/suspects.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <unordered_map>

#include "virtual_gpu/engine/instructions/small_floats.h"

namespace cuwhy::cause {
namespace {

using engine::Opcode;
using ptx::Type;
using Role = Suspect::Role;

constexpr size_t kMostSuspects = 16;

// The type that a node reads an input as, given the one that it is read as itself.
Type use_of(const DataflowGraph& graph, const Node& node, const Node& input, Type own_use) {
  if (node.kind != Node::Kind::Computed) return own_use;
  const engine::Op& op = graph.op_of(node);
  if (op.opcode == Opcode::Move || op.opcode == Opcode::Select) return own_use;
  // Before sm_90, a bfloat becomes a float by moving to the upper half of a word.
  const bool moves_up =
      !is_float(op.type) && op.input_count == 2 && node.value == static_cast<u32>(input.value << 16);
  if ((own_use == Type::F32 && moves_up) || (own_use == Type::BF16 && op.opcode == Opcode::Widen))
    return Type::BF16;
  return op.type;
}

// A load's own type says little: compilers load floats as bits, and signed integers as unsigned.
std::vector<Suspect> loaded_values(const DataflowGraph& graph, const std::vector<NodeId>& roots, Role role) {
  std::unordered_map<NodeId, Type> read_as;
  std::vector<Suspect> suspects;
  for (const NodeId id : graph.slice(roots)) {
    const Node& node = graph.nodes[id];
    const Type own_use = read_as.contains(id) ? read_as[id] : Type::B32;
    if (node.kind == Node::Kind::Loaded) {
      const Type stored = graph.op_of(node).type;
      Type type =
          ptx::integer_type(size_of(stored), size_of(stored) >= 4 || is_signed(stored) || is_signed(own_use));
      if (is_float(own_use) && size_of(own_use) == size_of(stored)) type = own_use;
      if (stored == Type::F32 || stored == Type::F64) type = stored;
      suspects.push_back(
          {node.address, type, node.value & (~u64{0} >> (64 - bits_of(type))), role, node.is_read_by_all});
    }
    for (const NodeId input : node.inputs) {
      if (input != kNoNode) read_as[input] = use_of(graph, node, graph.nodes[input], own_use);
    }
  }
  return suspects;
}

// What the last branches compared with something that the address is made of.
std::vector<NodeId> bounds_of(const DataflowGraph& graph, const std::vector<NodeId>& conditions) {
  std::set<NodeId> parts;
  for (const NodeId id : graph.slice({graph.address})) {
    const Node& node = graph.nodes[id];
    if (node.kind != Node::Kind::Preset || graph.preset_of(node).kind > engine::Preset::Kind::Parameter)
      parts.insert(id);
  }
  std::vector<NodeId> bounds;
  for (const NodeId id : graph.slice(conditions)) {
    const Node& node = graph.nodes[id];
    if (node.kind != Node::Kind::Computed || graph.op_of(node).opcode < Opcode::Equal) continue;
    const auto side = graph.slice({id});
    if (std::any_of(side.begin(), side.end(), [&](NodeId part) { return parts.contains(part); }))
      bounds.push_back(id);
    if (bounds.size() == kLastDecisions) break;
  }
  return bounds;
}

std::vector<u64> harmless_values(Type type) {
  switch (type) {
    case Type::F16:
      return {0, engine::to_half(1)};
    case Type::BF16:
      return {0, engine::to_bfloat(1)};
    case Type::F32:
      return {0, std::bit_cast<u32>(1.0F)};
    case Type::F64:
      return {0, std::bit_cast<u64>(1.0)};
    default:
      return {0, 1};
  }
}

class Trial {
 public:
  Trial(Rerun& rerun, const DataflowGraph& graph, const engine::Fault& fault, u64 base)
      : rerun_(rerun), graph_(graph), fault_(fault), base_(base) {}

  void test_all(const std::vector<Suspect>& suspects) {
    for (Suspect suspect : suspects) {
      if (tried_.size() == kMostSuspects && suspect.role == Role::Operand) result.untested.push_back(suspect);
      if (tried_.size() == kMostSuspects || !tried_.insert({suspect.address, suspect.role}).second) continue;
      if (test(suspect)) {
        result.confirmed.push_back(suspect);
      } else if (rerun_.gave_up() && suspect.role == Role::Operand) {
        result.untested.push_back(suspect);
      }
    }
  }

  Suspects result;

 private:
  // Only a bound is right to keep the thread from the access altogether.
  bool is_good(const Suspect& suspect, u64 bits) {
    const Outcome outcome =
        try_value(rerun_, graph_, fault_, base_, {suspect.address, size_of(suspect.type), bits});
    return outcome == Outcome::Passes || (outcome == Outcome::Avoided && suspect.role == Role::Bound);
  }

  bool test(Suspect& suspect) {
    for (const u64 bits : harmless_values(suspect.type)) {
      if (bits == suspect.bits || !is_good(suspect, bits)) continue;
      if (fault_.size != 0 && only_delays(rerun_, fault_, {suspect.address, size_of(suspect.type), bits}))
        continue;
      if (!is_float(suspect.type)) suspect.nearest_good = nearest_good(suspect, static_cast<i64>(bits));
      return true;
    }
    return false;
  }

  // Upwards in doubling steps first: a huge value may wrap round to a good address by chance.
  std::optional<i64> nearest_good(const Suspect& suspect, i128 good) {
    i128 bad = suspect.integer();
    const i128 direction = bad > good ? 1 : -1;
    for (i128 step = 1; (bad - good) * direction > step; step *= 2) {
      if (!is_good(suspect, static_cast<u64>(good + step * direction))) {
        bad = good + step * direction;
        break;
      }
      good += step * direction;
    }
    while ((bad - good) * direction > 1) {
      const i128 middle = (good + bad) / 2;
      (is_good(suspect, static_cast<u64>(middle)) ? good : bad) = middle;
    }
    return rerun_.gave_up() ? std::nullopt : std::optional(static_cast<i64>(good));
  }

  Rerun& rerun_;
  const DataflowGraph& graph_;
  const engine::Fault& fault_;
  u64 base_;
  std::set<std::pair<u64, Role>> tried_;
};

}  // namespace

i64 Suspect::integer() const {
  const u32 unused = 64 - bits_of(type);
  return is_signed(type) ? static_cast<i64>(bits << unused) >> unused : static_cast<i64>(bits);
}

std::string Suspect::value() const {
  switch (type) {
    case Type::F16:
      return fmt::format("{}", engine::from_half(bits));
    case Type::BF16:
      return fmt::format("{}", engine::from_bfloat(bits));
    case Type::F32:
      return fmt::format("{}", std::bit_cast<float>(static_cast<u32>(bits)));
    case Type::F64:
      return fmt::format("{}", std::bit_cast<double>(bits));
    default:
      return fmt::format("{}", integer());
  }
}

Suspects find_suspects(Rerun& rerun, const DataflowGraph& graph, const engine::Fault& fault, u64 base) {
  const std::vector<NodeId> conditions = graph.last_conditions();
  const bool is_access = graph.address != kNoNode;
  const auto operands =
      loaded_values(graph, {is_access || conditions.empty() ? graph.address : conditions[0]}, Role::Operand);
  Trial trial(rerun, graph, fault, base);
  trial.result.depends_on_memory = std::any_of(
      operands.begin(), operands.end(), [base](const Suspect& operand) { return operand.bits != base; });
  // An atomic's result, or what `cp.async` moved, cannot be followed, and may well be data.
  for (const NodeId id : graph.slice({graph.address})) {
    const Node& node = graph.nodes[id];
    trial.result.depends_on_memory |=
        (node.kind == Node::Kind::Unknown && node.value != 0) || node.kind == Node::Kind::Untraced;
  }
  trial.test_all(operands);
  if (trial.result.confirmed.empty() && is_access)
    trial.test_all(loaded_values(graph, bounds_of(graph, conditions), Role::Bound));
  if (trial.result.confirmed.empty()) trial.test_all(loaded_values(graph, conditions, Role::Condition));
  return std::move(trial.result);
}

}  // namespace cuwhy::cause
