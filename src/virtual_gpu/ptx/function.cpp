// One function: its signature and its statements.
#include <tuple>

#include "virtual_gpu/ptx/parser.h"
#include "virtual_gpu/ptx/scanner.h"

namespace cuwhy::ptx {
namespace {

class FunctionParser {
 public:
  explicit FunctionParser(std::string_view text) : in_(text) {}

  Function parse() {
    in_.word();  // .entry or .func
    if (in_.accept_word(".attribute")) in_.until(')');
    if (in_.accept('(')) function_.results = parameter_list();
    function_.name = in_.word();
    if (in_.accept('(')) function_.parameters = parameter_list();
    while (!in_.accept('{')) tuning_directive();
    function_.parent_scopes.push_back(0);
    for (u32 depth = 1; depth > 0;) {
      if (in_.accept('{')) {
        if (++depth > kDeepestNesting) in_.fail(fmt::format("at most {} levels of nesting", kDeepestNesting));
        function_.parent_scopes.push_back(scope_);
        scope_ = function_.parent_scopes.size() - 1;
      } else if (in_.accept('}')) {
        --depth;
        scope_ = function_.parent_scopes[scope_];
      } else if (in_.peek() == '.') {
        directive();
      } else if (!in_.accept(';')) {
        statement();
      }
    }
    return std::move(function_);
  }

 private:
  std::vector<Variable> parameter_list() {
    std::vector<Variable> parameters;
    if (in_.accept(')')) return parameters;
    do {
      const auto space = state_space_named(in_.word());
      if (!space) in_.fail("`.param`");
      parameters.push_back(in_.declaration(*space));
    } while (in_.accept(','));
    in_.expect(')');
    return parameters;
  }

  void tuning_directive() {
    const std::string_view name = in_.word();
    if (name == ".pragma") return static_cast<void>(in_.until(';'));
    std::array<u32, 3> values{1, 1, 1};
    for (u32& value : values) {
      if (in_.at_number()) value = in_.small_integer();
      in_.accept(',');
    }
    if (name == ".maxntid") function_.max_block = values;
    if (name == ".maxnreg") function_.register_limit = values[0];
    if (name == ".reqntid") function_.required_block = values;
    if (name == ".reqnctapercluster") function_.required_cluster = values;
  }

  void directive() {
    const std::string_view name = in_.word();
    if (const auto space = state_space_named(name)) {
      const size_t first = function_.variables.size();
      in_.declarations(*space, function_.variables);
      for (size_t index = first; index < function_.variables.size(); ++index) {
        function_.variables[index].scope = scope_;
      }
    } else if (name == ".loc") {
      location();
    } else if (name == ".pragma" || name == ".callprototype" || name == ".calltargets") {
      in_.until(';');
    } else if (name == ".branchtargets" && !function_.labels.empty()) {
      do {
        function_.labels.back().targets.push_back(in_.word());
      } while (in_.accept(','));
    } else {
      throw error("the PTX has the unknown directive `{}`", name);
    }
  }

  using Place = std::tuple<u32, u32, u32>;

  Place place() { return {in_.small_integer(), in_.small_integer(), in_.small_integer()}; }

  // `inlined_at` names only the direct caller's place; the latest `.loc` of that place has the rest.
  void location() {
    // Triton's LLVM counts on from the user's line for each line of the assembly.
    const bool is_counted_on = in_.in_inline_assembly();
    const Place here = place();
    u32 caller = Position::kNone;
    while (in_.accept(',')) {
      if (in_.accept_word("inlined_at")) {
        const Place site = place();
        const auto known = latest_.find(site);
        caller = known != latest_.end() ? known->second : add_position(site, Position::kNone);
      } else {
        in_.word();
        in_.operand();
      }
    }
    // Line 0 marks code that the compiler made up; it stays with the line before it.
    if (std::get<1>(here) != 0 && !is_counted_on) position_ = add_position(here, caller);
  }

  u32 add_position(const Place& where, u32 caller) {
    const auto [file, line, column] = where;
    function_.positions.push_back({file, line, column, caller});
    return latest_[where] = function_.positions.size() - 1;
  }

  void statement() {
    Instruction instruction{.scope = scope_, .position = position_};
    if (in_.accept('@')) instruction.guard = {.negated = in_.accept('!'), .name = in_.word()};
    instruction.mnemonic = in_.word();
    if (in_.accept(':')) {
      function_.labels.push_back(
          {instruction.mnemonic, scope_, static_cast<u32>(function_.instructions.size())});
      return;
    }
    if (!in_.accept(';')) {
      instruction.operands.reserve(4);
      do {
        instruction.operands.push_back(in_.operand());
      } while (in_.accept(','));
      in_.expect(';');
    }
    function_.instructions.push_back(std::move(instruction));
  }

  Scanner in_;
  Function function_;
  u32 scope_ = 0;
  u32 position_ = Position::kNone;
  std::map<Place, u32> latest_;
};

}  // namespace

Result<Function> parse_function(std::string_view text) try {
  return FunctionParser(text).parse();
} catch (const Error& failure) {
  return failure;
}

}  // namespace cuwhy::ptx
