#include "virtual_gpu/cause/explanation.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "core/support/text.h"
#include "virtual_gpu/cause/assertion.h"
#include "virtual_gpu/cause/base_pointer.h"
#include "virtual_gpu/cause/cut_key.h"
#include "virtual_gpu/cause/cut_pointer.h"
#include "virtual_gpu/cause/kernel_clues.h"
#include "virtual_gpu/cause/overflow.h"
#include "virtual_gpu/cause/suspects.h"
#include "virtual_gpu/engine/windows.h"

namespace cuwhy::cause {
namespace {

using engine::Fault;
using engine::LaunchConfig;

constexpr const char* kTellApart =
    "to tell which is wrong, compare the value with the range that you meant it to have: inside it, check "
    "the "
    "kernel's strides, bound tests and launch, and the allocation; outside it, see where the value is made";

struct Lineup {
  std::vector<Suspect> suspects;  // The most probable first.
  bool has_favourite = false;     // The first is the only one, or the others seem to be dimensions.
};

class Explainer {
 public:
  Explainer(const LaunchConfig& config, const Fault& fault, Rerun& rerun, const DataflowGraph& graph)
      : config_(config), fault_(fault), rerun_(rerun), graph_(graph) {}

  Explanation explain() {
    if (is_access()) result_.base = find_base_pointer(graph_, config_, fault_.space);
    if (is_access() && (blame_cut_pointer() || blame_overflow() || blame_loop_bound())) return result_;
    if (blame_cut_key()) return result_;
    const Suspects suspects = find_suspects(rerun_, graph_, fault_, base());
    const Lineup lineup = line_up(suspects);
    if (is_access()) {
      explain_access(lineup, suspects.depends_on_memory);
    } else {
      explain_assertion(lineup, !suspects.confirmed.empty());
    }
    return result_;
  }

 private:
  bool is_access() const { return graph_.address != kNoNode; }
  // A pointer into the allocation that the access is meant for.
  u64 base() const { return result_.base.value_or(fault_.address); }

  engine::Region buffer() const {
    engine::BlockMemory memory;
    memory.start_launch(*graph_.program, config_, 1);
    return memory.region_at(base(), graph_.program->ops[fault_.op].space, fault_.access);
  }

  std::string source_line(u32 position) const {
    const engine::Program& program = *graph_.program;
    if (position == ptx::Position::kNone) return {};
    const auto file = program.files->find(program.positions[position].file);
    if (file == program.files->end()) return {};
    return fmt::format(" at {}:{}", file->second.substr(file->second.find_last_of('/') + 1),
                       program.positions[position].line);
  }

  // A wrap is to blame only if the address would be good without it.
  bool blame_overflow() {
    const auto overflow = find_overflow(graph_, config_);
    if (!overflow) return false;
    const engine::Op& op = graph_.program->ops[fault_.op];
    const u64 address =
        overflow->exact_address + op.offset + (op.space == engine::Space::Shared ? engine::kSharedWindow : 0);
    if (!buffer().contains(address, op.size)) return false;
    result_.causes.push_back(
        {.id = CauseId::Int32Overflow,
         .confidence = Confidence::Proved,
         .message = fmt::format(
             "{}{} gave {} where {} is exact, because that does not fit in 32 bits; with the exact value "
             "the access is in bounds",
             overflow->arithmetic, source_line(graph_.program->op_positions[overflow->op]), overflow->actual,
             overflow->exact),
         .evidence = {{.value = std::to_string(overflow->exact)}}});
    result_.help.emplace_back(
        "compute the index in 64 bits; if the kernel is not yours, pass it the input in smaller pieces");
    return true;
  }

  bool blame_cut_pointer() {
    const auto pointer = find_cut_pointer(graph_, *config_.memory, fault_.address);
    if (!pointer || graph_.program->ops[fault_.op].space == engine::Space::Shared) return false;
    result_.explains_stray_pointer = true;
    result_.causes.push_back(
        {.id = CauseId::Int32Overflow,
         .confidence = Confidence::Proved,
         .message = fmt::format("the pointer {:#x} lost its upper 32 bits; with them the access is in bounds",
                                *pointer),
         .evidence = {{.value = std::to_string(*pointer)}}});
    result_.help.emplace_back(
        "look for a 32-bit type or mask on the pointer's way: `int`, `& ~15u`, or a ctypes call without "
        "`c_void_p`");
    return true;
  }

  bool blame_loop_bound() {
    const auto wrap = find_wrapped_bound(graph_, config_);
    if (!wrap) return false;
    result_.causes.push_back(
        {.id = CauseId::Int32Overflow,
         .confidence = Confidence::Likely,
         .message = fmt::format("{}{} wrapped to {} where {} is exact, so a test of the bounds passed",
                                wrap->arithmetic, source_line(graph_.program->op_positions[wrap->op]),
                                wrap->actual, wrap->exact),
         .evidence = {{.value = std::to_string(wrap->exact)}}});
    result_.help.emplace_back("compute the bound in a signed type of 64 bits");
    return true;
  }

  bool blame_cut_key() {
    const auto key = find_cut_key(graph_, *config_.memory);
    if (!key) return false;
    const Evidence evidence = evidence_for({key->address, ptx::Type::S64, static_cast<u64>(key->whole)});
    result_.causes.push_back(
        {.id = CauseId::Int32Overflow,
         .confidence = Confidence::Likely,
         .message =
             fmt::format("{} is {}, a 64-bit key that the kernel cut to 32 bits, {}; it then looked in "
                         "vain for {} in a table that holds {}",
                         subject_of(evidence), key->whole, key->cut, key->sought, key->held),
         .evidence = {evidence}});
    if (is_access()) note_negative_row();
    result_.help.emplace_back(
        "keep the key in 64 bits, and test whether the look-up found it; if the kernel is not yours, make "
        "the keys smaller, as a smaller range of coordinates does");
    return true;
  }

  // From `row * width + column`, where the width is one of the kernel's arguments.
  void note_negative_row() {
    for (const NodeId id : graph_.slice({graph_.address})) {
      const Node& node = graph_.nodes[id];
      const i64 index = static_cast<i32>(node.value);
      if (node.kind != Node::Kind::Computed || node.wide || index >= 0) continue;
      if (graph_.op_of(node).opcode != engine::Opcode::MultiplyAdd) continue;
      for (const int side : {0, 1}) {
        const Node& factor = graph_.nodes[node.inputs[side]];
        const i64 width = static_cast<i32>(factor.value);
        if (factor.kind != Node::Kind::Preset || width < 2 ||
            graph_.preset_of(factor).kind != engine::Preset::Kind::Parameter) {
          continue;
        }
        result_.notes.push_back(
            fmt::format("after the failed look-up the access went to row {}, of rows of {}",
                        (index - width + 1) / width, counted(width, "element")));
        return;
      }
    }
  }

  static std::string subject_of(const Evidence& evidence) {
    return evidence.index.empty() ? "a loaded value"
                                  : fmt::format("{}[{}]", evidence.tensor, evidence.index[0]);
  }

  // Names the buffer after the kernel's argument that points to it, if one does.
  Evidence evidence_for(const Suspect& suspect) const {
    Evidence evidence{.value = suspect.value(),
                      .address = suspect.address,
                      .type = std::string(ptx::kTypes[static_cast<size_t>(suspect.type)].name)};
    const auto allocation = config_.memory->nearest(suspect.address);
    if (!allocation) return evidence;
    u64 start = allocation->address;
    evidence.tensor = allocation->name.empty() ? "buffer" : demangle(allocation->name);
    const auto& parameters = config_.kernel->parameters;
    for (size_t number = 0; number < parameters.size(); ++number) {
      u64 pointer = 0;
      if (parameters[number].size == sizeof pointer)
        std::memcpy(&pointer, &config_.parameters[parameters[number].offset], sizeof pointer);
      if (pointer < start || pointer > suspect.address) continue;
      start = pointer;
      evidence.tensor = fmt::format("argument_{}", number + 1);
    }
    evidence.index = {static_cast<i64>((suspect.address - start) / size_of(suspect.type))};
    if (allocation->allocated_at) evidence.origin_stack = *allocation->allocated_at;
    return evidence;
  }

  // A kernel knows only indices. That they are labels shows in the words of whoever wrote it.
  CauseId kind_of(const Suspect& suspect) const {
    if (!is_access() && (is_float(suspect.type) || !suspect.nearest_good || suspect.integer() == 0))
      return CauseId::ValueOutOfDomain;
    const std::string words = short_function_name(demangle(config_.kernel->name)) + fault_.text;
    const auto is_mentioned = [&words](const char* word) { return words.find(word) != std::string::npos; };
    constexpr std::array kAboutLabels = {"label", "class", "loss", "Loss", "Criterion"};
    return std::any_of(kAboutLabels.begin(), kAboutLabels.end(), is_mentioned) ? CauseId::LabelOutOfRange
                                                                               : CauseId::IndexOutOfRange;
  }

  std::string consequence_of(const Suspect& suspect) const {
    const std::string_view good = is_access() ? "the access stays in bounds" : "the assertion holds";
    if (suspect.role == Suspect::Role::Condition) return "and decided a branch on the way";
    if (!suspect.nearest_good)
      return is_access() ? "and the address was computed from it" : "which the assertion refuses";
    return fmt::format("but {} only {} to {}", good,
                       suspect.integer() > *suspect.nearest_good ? "up" : "down", *suspect.nearest_good);
  }

  void blame_value(const Suspect& suspect, Confidence confidence) {
    const Evidence evidence = evidence_for(suspect);
    result_.causes.push_back({.id = kind_of(suspect),
                              .confidence = confidence,
                              .message = fmt::format("{} is {}, {}", subject_of(evidence), evidence.value,
                                                     consequence_of(suspect)),
                              .evidence = {evidence}});
  }

  // With a smaller stride any index would fit. One that divides the buffer's size is probably right.
  bool is_dimension(const Suspect& suspect) const {
    return suspect.is_read_by_all && !is_float(suspect.type) && suspect.integer() > 0 &&
           config_.memory->extent_at(base()).size % suspect.integer() == 0;
  }

  // Among several, the one that is furthest from a good value comes first.
  Lineup line_up(const Suspects& suspects) const {
    std::vector<Suspect> listed = suspects.confirmed;
    const auto excess = [](const Suspect& suspect) {
      return suspect.nearest_good ? std::abs(static_cast<double>(suspect.integer())) /
                                        (std::abs(static_cast<double>(*suspect.nearest_good)) + 1)
                                  : 0;
    };
    std::stable_sort(listed.begin(), listed.end(),
                     [&](const Suspect& a, const Suspect& b) { return excess(a) > excess(b); });
    const auto others =
        std::stable_partition(listed.begin(), listed.end(),
                              [this](const Suspect& suspect) { return !is_dimension(suspect); }) -
        listed.begin();
    const bool stands_out = others == 1 && suspects.untested.empty() && !listed[0].is_read_by_all;
    listed.insert(listed.end(), suspects.untested.begin(), suspects.untested.end());
    constexpr size_t kMostListed = 16;
    listed.resize(std::min(listed.size(), kMostListed));
    return {listed, stands_out || listed.size() == 1};
  }

  void blame_values(const Lineup& lineup, Confidence of_favourite) {
    for (const Suspect& suspect : lineup.suspects) {
      const bool is_favourite = lineup.has_favourite && &suspect == lineup.suspects.data();
      blame_value(suspect, is_favourite ? of_favourite : Confidence::Possible);
    }
  }

  void blame_kernel(Confidence confidence, std::string message) {
    result_.causes.push_back(
        {.id = CauseId::KernelBug, .confidence = confidence, .message = std::move(message)});
  }

  void note_excess_of_one(const Suspect& suspect) {
    if (suspect.role == Suspect::Role::Operand && suspect.nearest_good == i128{suspect.integer()} - 1) {
      result_.notes.emplace_back("the value is past the limit by exactly one");
    }
  }

  void explain_assertion(const Lineup& lineup, bool is_tested) {
    if (lineup.suspects.empty()) return;
    const Suspect& first = lineup.suspects[0];
    const bool is_stated = asserts_range_of(graph_, first.address);
    // A value that the block has overwritten is not the one that the launch saw.
    const bool is_proved = is_stated && is_tested && lineup.suspects.size() == 1 &&
                           first.role == Suspect::Role::Operand && !rerun_.overwrites(first.address);
    blame_values(lineup, is_proved ? Confidence::Proved : Confidence::Likely);
    if (lineup.has_favourite) note_excess_of_one(first);
    if (!is_stated) {
      blame_kernel(Confidence::Possible,
                   "the assertion tests what the kernel computed from the value, so that arithmetic or the "
                   "sizes that it was given may be wrong instead");
    }
    result_.help.emplace_back(is_proved ? "see where the value is made, and whether the limit that the "
                                          "kernel was given is the one you meant"
                                        : kTellApart);
  }

  // That the access passes with another value does not show which is wrong: the value, the arithmetic or the
  // buffer's size. So nothing here is proved.
  void explain_access(const Lineup& lineup, bool depends_on_memory) {
    const Polynomials polynomials(graph_);
    const engine::Region region = buffer();
    std::string arithmetic = "an address outside its buffer";
    std::optional<KernelClue> clue;
    std::optional<IndexExpression> expression;
    if (region.size != 0) {
      expression = index_expression(graph_, polynomials, fault_, region);
      if (expression->element_size > 1) result_.buffer_elements = expression->length();
      arithmetic = spell(*expression, graph_, polynomials, *config_.kernel, [this](const Node& load) {
        return subject_of(evidence_for({load.address, graph_.op_of(load).type}));
      });
      if (lineup.has_favourite || (lineup.suspects.empty() && !depends_on_memory)) {
        clue = find_kernel_clue(graph_, polynomials, *expression, config_,
                                lineup.has_favourite ? lineup.suspects.data() : nullptr);
      }
    }
    if (clue) {
      blame_kernel(Confidence::Likely,
                   fmt::format("{}: the kernel computed {}", clue->observation, arithmetic));
      blame_values(lineup, Confidence::Possible);
      result_.help.push_back(clue->help);
    } else if (lineup.suspects.empty()) {
      blame_kernel_alone(arithmetic, depends_on_memory);
    } else {
      blame_values(lineup, Confidence::Likely);
      if (lineup.has_favourite) note_excess_of_one(lineup.suspects[0]);
      blame_kernel(
          Confidence::Possible,
          "the kernel's arithmetic or the buffer's size may be wrong instead: it computed " + arithmetic);
    }
    if (!lineup.suspects.empty()) result_.help.emplace_back(kTellApart);
    if (!clue && expression) hint_at_sizeof(*expression);
  }

  // Only far past the end: a missing `sizeof` leaves most of a buffer out.
  void hint_at_sizeof(const IndexExpression& expression) {
    if (expression.index < 2 * expression.length() || expression.index >= expression.bytes) return;
    result_.help.push_back(fmt::format(
        "if the buffer was meant to hold {0} elements and not {0} bytes, its allocation lacks a `sizeof`",
        expression.bytes));
  }

  void blame_kernel_alone(const std::string& arithmetic, bool depends_on_memory) {
    const engine::Dim3& grid = config_.grid;
    const engine::Dim3& block = config_.block;
    blame_kernel(
        depends_on_memory ? Confidence::Possible : Confidence::Likely,
        fmt::format("{}; in a launch of {}x{}x{} blocks of {}x{}x{} threads, the kernel computed {}",
                    depends_on_memory ? "no single value in memory was found to account for the address"
                                      : "the address comes only from thread indices and scalar arguments",
                    grid[0], grid[1], grid[2], block[0], block[1], block[2], arithmetic));
    result_.help.emplace_back(
        "compare the buffer's size with the sizes that the kernel was given, then check its bound test (`<` "
        "or `<=`) and its strides");
  }

  const LaunchConfig& config_;
  const Fault& fault_;
  Rerun& rerun_;
  const DataflowGraph& graph_;
  Explanation result_;
};

bool can_slice(const LaunchConfig& config, const Fault& fault) {
  if (fault.kind == Fault::Kind::Assert || fault.kind == Fault::Kind::Trap) return true;
  if (fault.kind != Fault::Kind::BadAddress) return false;
  const engine::Opcode opcode = config.kernel->program->ops[fault.op].opcode;
  return opcode >= engine::Opcode::Load && opcode <= engine::Opcode::Atomic;
}

}  // namespace

Explanation explain(const LaunchConfig& config, const Fault& fault) {
  if (!can_slice(config, fault)) return {};
  Rerun rerun(config, fault.block);
  const auto graph = trace_to_fault(rerun, fault);
  if (graph) return Explainer(config, fault, rerun, *graph).explain();
  return {.notes = {
              "no cause is given: run again, the block did not reach the same fault, because the launch had "
              "changed its own input or is too long to trace"}};
}

}  // namespace cuwhy::cause
