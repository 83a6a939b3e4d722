#include "virtual_gpu/engine/lowering/symbols.h"

#include <charconv>

namespace cuwhy::engine {

std::optional<Symbol> Symbols::find(u32 scope, std::string_view name) const {
  size_t digits = name.size();
  while (digits > 0 && name[digits - 1] >= '0' && name[digits - 1] <= '9') --digits;
  u32 number = ~0U;
  std::from_chars(name.data() + digits, name.data() + name.size(), number);
  for (;; scope = function_.parent_scopes[scope]) {
    const auto range = ranges_.find({scope, name.substr(0, digits)});
    if (range != ranges_.end() && number < range->second.number) {
      Symbol symbol = range->second;
      symbol.slot.index += number;
      return symbol;
    }
    if (const auto named = names_.find({scope, name}); named != names_.end()) return named->second;
    if (scope == 0) return std::nullopt;
  }
}

}  // namespace cuwhy::engine
