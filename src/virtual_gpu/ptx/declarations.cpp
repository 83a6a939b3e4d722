// How the scanner reads the declaration of a variable or a parameter.
#include <algorithm>

#include "virtual_gpu/ptx/parser.h"
#include "virtual_gpu/ptx/scanner.h"

namespace cuwhy::ptx {

std::optional<StateSpace> state_space_named(std::string_view directive) {
  constexpr std::array<std::string_view, 6> kNames = {".reg",    ".param",  ".local",
                                                      ".shared", ".global", ".const"};
  const auto* found = std::find(kNames.begin(), kNames.end(), directive);
  if (found == kNames.end()) return std::nullopt;
  return static_cast<StateSpace>(found - kNames.begin());
}

// Returns the size of an element.
u64 Scanner::attributes(Variable& variable) {
  std::optional<Type> type;
  u32 width = 1;
  bool is_pointer = false;
  while (peek() == '.') {
    const std::string_view attribute = word().substr(1);
    if (const auto named = type_named(attribute)) {
      type = named;
    } else if (attribute == "align") {
      const u32 alignment = small_integer();
      // After `.ptr` it describes what the parameter points to.
      if (!is_pointer) variable.alignment = std::max(alignment, 1U);
    } else if (attribute == "v2" || attribute == "v4") {
      width = attribute[1] - '0';
    } else if (attribute == "attribute") {
      variable.is_managed = until(')').find(".managed") != std::string_view::npos;
    } else if (attribute == "ptr") {
      is_pointer = true;
    } else if (attribute.ends_with("ref")) {
      type = Type::B64;  // A texture, sampler or surface handle.
    } else if (!is_pointer) {
      at_ -= attribute.size() + 1;
      fail("a type");
    }
  }
  if (!type) fail("a type");
  variable.type = *type;
  variable.alignment = std::max(variable.alignment, size_of(*type) * width);
  return u64{size_of(*type)} * width;
}

void Scanner::declarator(Variable& variable, u64 element_size) {
  variable.name = word();
  variable.size = element_size;
  if (accept('<')) {
    variable.registers = small_integer();
    if (variable.registers > kMostRegisters) fail(fmt::format("at most {} registers", kMostRegisters));
    expect('>');
  }
  while (accept('[')) {
    const u64 extent = peek() == ']' ? 0 : integer();
    if (u128{variable.size} * extent > kLargestVariable) fail("an array of at most 256 GiB");
    variable.size *= extent;
    expect(']');
  }
  if (accept('=')) {
    variable.initializer = until(';');
    --at_;
  }
}

Variable Scanner::declaration(StateSpace space) {
  Variable variable{.space = space};
  declarator(variable, attributes(variable));
  return variable;
}

void Scanner::declarations(StateSpace space, std::vector<Variable>& into) {
  Variable common{.space = space};
  const u64 element_size = attributes(common);
  do {
    declarator(into.emplace_back(common), element_size);
  } while (accept(','));
  expect(';');
}

}  // namespace cuwhy::ptx
