#include "virtual_gpu/cause/kernel_clues.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

namespace cuwhy::cause {
namespace {

using engine::Opcode;
using engine::Preset;
using Clue = std::optional<KernelClue>;

struct Argument {
  std::string name;
  i64 value = 0;
};

// Those that could be a size.
std::vector<Argument> sizes_given(const engine::LaunchConfig& config) {
  std::vector<Argument> sizes;
  for (const engine::Parameter& parameter : config.kernel->parameters) {
    if (parameter.size != sizeof(i32) && parameter.size != sizeof(i64)) continue;
    u64 value = 0;
    std::memcpy(&value, &config.parameters[parameter.offset], parameter.size);
    if (value > 1 && value < memory::kLargestAllocation)
      sizes.push_back({argument_name(*config.kernel, parameter.offset), static_cast<i64>(value)});
  }
  return sizes;
}

class Examiner {
 public:
  Examiner(const DataflowGraph& graph, const Polynomials& polynomials, const IndexExpression& expression,
           const engine::LaunchConfig& config, const Suspect* suspect)
      : graph_(graph),
        polynomials_(polynomials),
        expression_(expression),
        config_(config),
        suspect_(suspect),
        sizes_(sizes_given(config)) {
    if (suspect != nullptr) find_row();
  }

  Clue examine() const {
    for (const auto sign : {&Examiner::missing_sizeof, &Examiner::inclusive_bound, &Examiner::column_past_row,
                            &Examiner::swapped_stride, &Examiner::passed_own_test}) {
      if (Clue clue = (this->*sign)()) return clue;
    }
    return std::nullopt;
  }

 private:
  bool is_suspect(NodeId id) const {
    return graph_.nodes[id].kind == Node::Kind::Loaded && graph_.nodes[id].address == suspect_->address;
  }

  bool is_preset(NodeId id, Preset::Kind kind) const { return graph_.is_preset(graph_.nodes[id], kind); }

  // Splits `value * stride + column`.
  void find_row() {
    for (const auto& term : expression_.terms) {
      const auto factor = std::ranges::find_if(term.first, [this](NodeId id) { return is_suspect(id); });
      if (factor == term.first.end() || row_) {
        column_.insert(term);
        continue;
      }
      row_ = *factor;
      std::vector<NodeId> others = term.first;
      others.erase(others.begin() + (factor - term.first.begin()));
      stride_ = polynomials_.value_of({others, term.second});
    }
  }

  // The argument that one of the last branches found this to be below.
  std::optional<Argument> tested_limit(const Polynomial& tested, i64 value) const {
    for (const NodeId id : graph_.slice(graph_.last_conditions())) {
      const Node& node = graph_.nodes[id];
      if (node.kind != Node::Kind::Computed) continue;
      const Opcode opcode = graph_.op_of(node).opcode;
      if (opcode != Opcode::Less && opcode != Opcode::LessEqual) continue;
      for (const int side : {0, 1}) {
        const Polynomial limit = polynomials_.of(node.inputs[1 - side]);
        if (limit.size() != 1 || polynomials_.of(node.inputs[side]) != tested) continue;
        const auto& term = *limit.begin();
        if (term.first.size() != 1 || term.second != 1 || !is_preset(term.first[0], Preset::Kind::Parameter))
          continue;
        if (polynomials_.value_of(term) <= value) continue;
        return Argument{argument_name(*config_.kernel, graph_.preset_of(graph_.nodes[term.first[0]]).value),
                        polynomials_.value_of(term)};
      }
    }
    return std::nullopt;
  }

  const Argument* size_where(const std::function<bool(i128)>& fits) const {
    const auto found = std::ranges::find_if(sizes_, [&](const Argument& size) { return fits(size.value); });
    return found == sizes_.end() ? nullptr : &*found;
  }

  Clue missing_sizeof() const {
    const i64 bytes = expression_.bytes;
    if (expression_.element_size == 1 || expression_.index < 0 || expression_.index >= bytes) return {};
    const auto counting = [this](i64 total) {
      return size_where([&](i128 size) { return size == total || size * stride_ == total; });
    };
    const std::string help = fmt::format(
        "look for a missing `sizeof`, or a narrower type, where the buffer is allocated: {} elements take {} "
        "bytes",
        bytes, bytes * expression_.element_size);
    if (bytes % expression_.element_size != 0)
      return KernelClue{
          fmt::format("the buffer is no whole number of {}-byte elements", expression_.element_size), help};
    const Argument* size = counting(bytes);
    if (size == nullptr || counting(expression_.length()) != nullptr) return {};
    return KernelClue{
        fmt::format("the buffer has one byte for each element that {} ({}) counts", size->name, size->value),
        help + "; if the buffer's size is right, then that count is too large, as for a short last batch"};
  }

  // An end that equals the length is valid, and the element at it is not.
  Clue inclusive_bound() const {
    const i64 length = expression_.length();
    if (suspect_ == nullptr) {
      const Argument* size = size_where([&](i128 value) { return value == length; });
      if (size == nullptr || expression_.index != length) return {};
      return KernelClue{fmt::format("the index reached {}, the buffer's length", size->name),
                        "look for a bound test that is missing, or that has `<=` for `<`"};
    }
    const i64 end = suspect_->integer();
    if (suspect_->role != Suspect::Role::Bound || suspect_->nearest_good != i128{end} - 1) return {};
    const bool counts_rows = std::ranges::any_of(expression_.terms, [&](const auto& term) {
      return std::ranges::any_of(term.first, [&](NodeId id) {
        return is_preset(id, Preset::Kind::Parameter) && i128{end} * polynomials_.value_of(id) == length;
      });
    });
    if (end != length && !counts_rows) return {};
    return KernelClue{
        fmt::format("the loop's bound, {}, is just where the buffer ends, and the loop ran up to and "
                    "including it",
                    end),
        "look for a `<=` that should be `<` in the loop's test"};
  }

  // Nothing unless the column is made of thread indices and a constant. Terms that step over whole rows, as a
  // batch's number does, are no part of it.
  std::optional<i128> column_in_row() const {
    i128 column = 0;
    for (const auto& term : column_) {
      const auto& [factors, coefficient] = term;
      if (std::ranges::any_of(factors,
                              [&](NodeId id) { return graph_.nodes[id].kind != Node::Kind::Preset; }))
        return std::nullopt;
      const bool is_thread = factors.size() == 1 && is_preset(factors[0], Preset::Kind::ThreadIndex);
      if (factors.empty() ? coefficient <= stride_ : is_thread && coefficient < stride_)
        column += polynomials_.value_of(term);
    }
    return column;
  }

  Clue column_past_row() const {
    const std::optional<i128> column = stride_ > 1 ? column_in_row() : std::nullopt;
    if (!column || *column < stride_) return {};
    const i128 row_start = expression_.index - *column;
    if (row_start < 0 || row_start > expression_.length() - stride_) return {};
    return KernelClue{
        fmt::format("row {} is inside the buffer, but the thread went to column {} of a row of {}",
                    suspect_->integer(), *column, stride_),
        "look for more threads than a row has elements, with a bound test that is missing or has `<=` for "
        "`<`"};
  }

  // How many columns the threads cover.
  i64 row_width() const {
    if (column_.size() != 1) return 0;
    if (const auto limit = tested_limit(column_, polynomials_.value_of(*column_.begin())))
      return limit->value;
    const auto& [factors, coefficient] = *column_.begin();
    if (factors.size() != 1 || coefficient != 1 || !is_preset(factors[0], Preset::Kind::ThreadIndex))
      return 0;
    return config_.block.at(graph_.preset_of(graph_.nodes[factors[0]]).value);
  }

  Clue swapped_stride() const {
    if (!row_ || suspect_->integer() < 0 || suspect_->integer() >= stride_) return {};
    const i64 width = row_width();
    const Argument* size = size_where([&](i128 value) { return value == width; });
    if (size == nullptr || width == stride_ || i128{width} * stride_ != expression_.length()) return {};
    return KernelClue{
        fmt::format("the threads cover rows of {} ({}), and the buffer has {} of those, but the stride is {}",
                    width, size->name, stride_, stride_),
        "check the stride: the numbers of rows and of columns may be swapped, in the kernel or in its call"};
  }

  Clue passed_own_test() const {
    if (!row_ || suspect_->integer() < 0) return {};
    const auto limit = tested_limit({{{*row_}, 1}}, suspect_->integer());
    if (!limit) return {};
    return KernelClue{
        fmt::format("{} passed the kernel's own test against {} ({})", suspect_->integer(), limit->name,
                    limit->value),
        fmt::format(
            "the kernel expects {} rows or entries: compare that with the allocation, then check the strides",
            limit->value)};
  }

  const DataflowGraph& graph_;
  const Polynomials& polynomials_;
  const IndexExpression& expression_;
  const engine::LaunchConfig& config_;
  const Suspect* suspect_;
  std::vector<Argument> sizes_;
  std::optional<NodeId> row_;  // The suspect, if it is a factor of the index.
  i64 stride_ = 1;
  Polynomial column_;
};

}  // namespace

std::optional<KernelClue> find_kernel_clue(const DataflowGraph& graph, const Polynomials& polynomials,
                                           const IndexExpression& expression,
                                           const engine::LaunchConfig& config, const Suspect* suspect) {
  if (suspect != nullptr && is_float(suspect->type)) return std::nullopt;
  return Examiner(graph, polynomials, expression, config, suspect).examine();
}

}  // namespace cuwhy::cause
