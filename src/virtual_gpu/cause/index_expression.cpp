#include "virtual_gpu/cause/index_expression.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/support/text.h"

namespace cuwhy::cause {
namespace {

using engine::Opcode;
using engine::Preset;
using Term = Polynomial::value_type;

class Speller {
 public:
  Speller(const DataflowGraph& graph, const Polynomials& polynomials, const engine::Kernel& kernel,
          const LoadNamer& name_of_load)
      : graph_(graph), polynomials_(polynomials), kernel_(kernel), name_of_load_(name_of_load) {}

  std::string in_names(const Polynomial& polynomial, int depth = 0) const {
    return joined(polynomial, [&](NodeId id) { return name_of(id, depth); });
  }

  std::string in_numbers(const Polynomial& polynomial) const {
    return joined(polynomial, [&](NodeId id) { return std::to_string(polynomials_.value_of(id)); });
  }

 private:
  // As people write it: the data's index, the block's, the thread's, and then the sizes.
  int place_of(NodeId id) const {
    const Node& node = graph_.nodes[id];
    if (node.kind != Node::Kind::Preset) return 0;
    if (graph_.is_preset(node, Preset::Kind::BlockIndex)) return 1;
    return graph_.is_preset(node, Preset::Kind::ThreadIndex) ? 2 : 3;
  }

  std::string joined(const Polynomial& polynomial, const std::function<std::string(NodeId)>& word) const {
    std::vector<std::pair<std::vector<NodeId>, i64>> terms(polynomial.begin(), polynomial.end());
    for (auto& term : terms)
      std::ranges::stable_sort(term.first, {}, [&](NodeId id) { return place_of(id); });
    std::ranges::stable_sort(
        terms, {}, [&](const auto& term) { return term.first.empty() ? 4 : place_of(term.first[0]); });
    std::string text;
    for (const auto& [factors, coefficient] : terms) {
      std::vector<std::string> words(factors.size());
      std::ranges::transform(factors, words.begin(), word);
      const u64 size = coefficient < 0 ? -static_cast<u64>(coefficient) : coefficient;
      if (size != 1 || words.empty()) words.push_back(std::to_string(size));
      if (coefficient < 0) text += text.empty() ? "-" : " - ";
      if (coefficient > 0 && !text.empty()) text += " + ";
      text += fmt::to_string(fmt::join(words, " * "));
    }
    return text.empty() ? "0" : text;
  }

  // Its number, if it has no short name.
  std::string name_of(NodeId id, int depth) const {
    const Node& node = graph_.nodes[id];
    std::string name;
    if (node.kind == Node::Kind::Loaded) name = name_of_load_(node);
    if (node.kind == Node::Kind::Preset) name = name_of(graph_.preset_of(node));
    if (node.kind == Node::Kind::Computed && depth == 0) name = name_of_quotient(node);
    return name.empty() ? std::to_string(polynomials_.value_of(id)) : name;
  }

  std::string name_of(const Preset& preset) const {
    static const std::map<Preset::Kind, std::string_view> vectors = {{Preset::Kind::ThreadIndex, "threadIdx"},
                                                                     {Preset::Kind::BlockIndex, "blockIdx"},
                                                                     {Preset::Kind::BlockSize, "blockDim"},
                                                                     {Preset::Kind::GridSize, "gridDim"}};
    if (preset.kind == Preset::Kind::Parameter) return argument_name(kernel_, preset.value);
    const auto found = vectors.find(preset.kind);
    return found == vectors.end() ? "" : fmt::format("{}.{}", found->second, "xyz"[preset.value % 3]);
  }

  std::string name_of_quotient(const Node& node) const {
    static const std::map<Opcode, std::string_view> signs = {
        {Opcode::Divide, "/"}, {Opcode::Remainder, "%"}, {Opcode::ShiftRight, ">>"}, {Opcode::And, "&"}};
    const auto found = signs.find(graph_.op_of(node).opcode);
    if (found == signs.end()) return {};
    const auto operand = [&](u32 number) {
      const std::string text = in_names(polynomials_.of(node.inputs[number]), 1);
      return text.find(' ') == std::string::npos ? text : "(" + text + ")";
    };
    // The compiler divides by a constant with products and shifts, whose steps would only confuse.
    if (std::ranges::none_of(operand(0) + operand(1), [](char letter) { return std::isalpha(letter) != 0; }))
      return {};
    return fmt::format("({} {} {})", operand(0), found->second, operand(1));
  }

  const DataflowGraph& graph_;
  const Polynomials& polynomials_;
  const engine::Kernel& kernel_;
  const LoadNamer& name_of_load_;
};

}  // namespace

IndexExpression index_expression(const DataflowGraph& graph, const Polynomials& polynomials,
                                 const engine::Fault& fault, const engine::Region& buffer) {
  Polynomial terms = polynomials.of(graph.address);
  // An address that could not be taken apart has no terms to show.
  terms.erase({graph.address});
  terms.erase(std::vector<NodeId>{});
  u64 pointer = buffer.address;
  const auto given = std::ranges::find_if(terms, [&](const Term& term) {
    return term.first.size() == 1 &&
           static_cast<u64>(polynomials.value_of(term)) - buffer.address <= buffer.size;
  });
  if (given != terms.end()) {
    pointer = polynomials.value_of(*given);
    terms.erase(given);
  }
  u64 constant = fault.address - pointer;
  for (const Term& term : terms) constant -= polynomials.value_of(term);
  if (constant != 0) terms[{}] = static_cast<i64>(constant);

  i64 size = size_of(graph.program->ops[fault.op].type);
  if (size == 0 || std::ranges::any_of(terms, [&](const Term& term) { return term.second % size != 0; }))
    size = 1;
  for (Term& term : terms) term.second /= size;
  return {.terms = std::move(terms),
          .index = static_cast<i64>(fault.address - pointer) / size,
          .element_size = size,
          .bytes = static_cast<i64>(buffer.address + buffer.size - pointer)};
}

std::string argument_name(const engine::Kernel& kernel, u64 offset) {
  for (size_t number = 0; number < kernel.parameters.size(); ++number) {
    const engine::Parameter& parameter = kernel.parameters[number];
    if (offset - parameter.offset >= parameter.size) continue;
    return parameter.size <= sizeof(u64) && offset == parameter.offset
               ? fmt::format("argument_{}", number + 1)
               : fmt::format("argument_{}@{}", number + 1, offset - parameter.offset);
  }
  return {};
}

std::string spell(const IndexExpression& expression, const DataflowGraph& graph,
                  const Polynomials& polynomials, const engine::Kernel& kernel,
                  const LoadNamer& name_of_load) {
  constexpr size_t kLongestReadable = 160;
  const Speller speller(graph, polynomials, kernel, name_of_load);
  const std::string names = speller.in_names(expression.terms);
  const std::string numbers = speller.in_numbers(expression.terms);
  std::string text = std::to_string(expression.index);
  if (numbers != text) text = fmt::format("{} = {}", numbers, text);
  if (names != numbers && names.size() <= kLongestReadable) text = fmt::format("`{}` = {}", names, text);
  if (expression.element_size == 1)
    return fmt::format("byte {}, in a buffer of {}", text, counted(expression.bytes, "byte"));
  return fmt::format("element {}, in a buffer of {} ({})", text, counted(expression.length(), "element"),
                     byte_size(expression.bytes));
}

}  // namespace cuwhy::cause
