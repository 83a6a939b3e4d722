// The top level of a module: its target, its variables, and where each function's text is.
#include <bit>
#include <charconv>

#include "virtual_gpu/ptx/parser.h"
#include "virtual_gpu/ptx/scanner.h"

namespace cuwhy::ptx {
namespace {

int read_target(Scanner& in) {
  int target = 0;
  do {
    const std::string_view name = in.word();
    if (name.starts_with("sm_")) std::from_chars(name.data() + 3, name.data() + name.size(), target);
  } while (in.accept(','));
  return target;
}

enum class Linkage : u8 { Private, Extern, Visible, Weak };

void read_function(Scanner& in, size_t start, bool is_kernel, Linkage linkage, Index& index) {
  if (in.accept_word(".attribute")) in.until(')');
  if (in.accept('(')) in.until(')');
  const std::string_view name = in.word();
  if (in.accept('(')) in.until(')');
  while (!in.accept('{')) {
    if (in.accept(';')) return;  // Only a declaration.
    if (in.accept_word(".pragma")) {
      in.until(';');
    } else if (!in.accept(',')) {
      in.word();
    }
  }
  in.skip_braces();
  if (linkage == Linkage::Weak && index.function_numbers.contains(name)) return;
  if (linkage == Linkage::Private && !is_kernel) index.private_names.push_back(name);
  index.function_numbers[name] = index.functions.size();
  index.functions.push_back({name, in.since(start), is_kernel});
}

void read_variables(Scanner& in, StateSpace space, Linkage linkage, Index& index) {
  std::vector<Variable> variables;
  in.declarations(space, variables);
  for (Variable& variable : variables) {
    variable.is_extern = linkage == Linkage::Extern;
    if (linkage == Linkage::Private) index.private_names.push_back(variable.name);
    const auto [known, is_new] = index.variables.try_emplace(variable.name, variable);
    if (!is_new && !variable.is_extern && (linkage != Linkage::Weak || known->second.is_extern))
      known->second = variable;
  }
}

void read_directive(Scanner& in, Index& index) {
  const bool is_extern = in.accept_word(".extern");
  Linkage linkage = in.accept_word(".visible") ? Linkage::Visible : Linkage::Private;
  if (in.accept_word(".weak") || in.accept_word(".common")) linkage = Linkage::Weak;
  if (is_extern) linkage = Linkage::Extern;
  if (in.peek() != '.') in.fail("a directive");
  const size_t start = in.offset();
  const std::string_view directive = in.word();
  if (const auto space = state_space_named(directive)) {
    read_variables(in, *space, linkage, index);
  } else if (directive == ".entry" || directive == ".func") {
    read_function(in, start, directive == ".entry", linkage, index);
  } else if (directive == ".version") {
    in.word();
  } else if (directive == ".target") {
    index.target = read_target(in);
  } else if (directive == ".address_size") {
    if (in.integer() != 64) throw error("the PTX uses 32-bit addresses");
  } else if (directive == ".file") {
    const u32 number = in.small_integer();
    index.files[number] = in.quoted();
    while (in.accept(',')) in.integer();
  } else if (directive == ".section") {
    in.until('{');
    in.skip_braces();
  } else if (directive == ".pragma" || directive == ".alias") {
    in.until(';');
  } else {
    throw error("the PTX has the unknown directive `{}`", directive);
  }
}

InitialValue read_initial_value(Scanner& in) {
  InitialValue result{.value = in.operand()};
  // `0xFF00(symbol)` picks one byte of an address, and `generic(symbol)` is the address itself.
  u32 open = 0;
  for (; open < kDeepestNesting && in.accept('('); ++open) {
    if (result.value.kind == Operand::Kind::Integer) result.shift = std::countr_zero(result.value.bits) % 64;
    result.value = in.operand();
  }
  for (; open > 0; --open) {
    in.expect(')');
    if (in.accept('+')) result.value.bits += in.integer();
  }
  return result;
}

}  // namespace

Result<Index> index_module(std::string_view text) try {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  Scanner in(text);
  Index index;
  while (!in.at_end()) read_directive(in, index);
  if (index.target == 0) return error("the PTX has no `.target`");
  return index;
} catch (const Error& failure) {
  return failure;
}

Result<std::vector<InitialValue>> parse_initializer(std::string_view text) try {
  constexpr u32 kMostValues = 1 << 26;
  Scanner in(text, kMostValues);
  std::vector<InitialValue> values;
  while (!in.at_end()) {
    if (!in.accept('{') && !in.accept('}') && !in.accept(',')) values.push_back(read_initial_value(in));
  }
  return values;
} catch (const Error& failure) {
  return failure;
}

}  // namespace cuwhy::ptx
