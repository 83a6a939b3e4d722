#include "inspect/doctor/checks/symbols.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "core/support/strings.h"
#include "core/support/text.h"

namespace cuwhy::doctor {
namespace {

// The mangled namespaces and name, up to the first thing that is not a plain identifier: "_ZN3c105Error".
std::string_view mangled_name(std::string_view symbol) {
  size_t end = std::min(symbol.find_first_of("0123456789"), symbol.size());
  while (end < symbol.size() && std::isdigit(static_cast<unsigned char>(symbol[end])) != 0) {
    size_t length = 0;
    for (; end < symbol.size() && std::isdigit(static_cast<unsigned char>(symbol[end])) != 0; ++end)
      length = std::min(10 * length + (symbol[end] - '0'), symbol.size());
    end = std::min(end + length, symbol.size());
  }
  return symbol.substr(0, end);
}

bool starts_with_word(std::string_view symbol, std::string_view prefix) {
  return symbol.size() > prefix.size() && symbol.starts_with(prefix) &&
         std::isupper(static_cast<unsigned char>(symbol[prefix.size()])) != 0;
}

}  // namespace

bool is_torch_symbol(std::string_view symbol) {
  if (!symbol.starts_with("_Z"))
    return symbol.starts_with("aoti_torch_") || symbol.starts_with("torch_") || symbol.starts_with("THP") ||
           symbol.starts_with("THC");
  const std::string_view name = symbol.substr(std::min(symbol.find_first_of("0123456789"), symbol.size()));
  constexpr auto kNamespaces = std::to_array<std::string_view>({"2at", "3c10", "4c10d", "5torch", "6caffe2"});
  return std::ranges::any_of(kNamespaces, [&](std::string_view space) { return name.starts_with(space); });
}

bool is_python_symbol(std::string_view symbol) {
  return symbol.starts_with("Py") || symbol.starts_with("_Py");
}

bool is_driver_symbol(std::string_view symbol) {
  return starts_with_word(symbol, "cu") || starts_with_word(symbol, "cuvid");
}

std::string readable(std::string_view symbol) {
  std::string text = demangle(symbol);
  replace_all(text, "[abi:cxx11]", "");
  replace_all(text, "std::__cxx11::", "std::");
  replace_all(text, "std::basic_string<char, std::char_traits<char>, std::allocator<char> >", "std::string");
  replace_all(text, " >", ">");
  return text;
}

bool uses_cxx11_abi(std::string_view symbol) { return symbol.find("cxx11") != std::string_view::npos; }

std::optional<Namesake> find_namesake(const Process& process, std::string_view symbol) {
  if (!symbol.starts_with("_Z")) return std::nullopt;
  const std::string_view name = mangled_name(symbol);
  const std::string wanted = readable(symbol);
  const std::string wanted_name = wanted.substr(0, wanted.find('(')) + '(';
  std::optional<Namesake> found;
  for (const Loaded& loaded : process.loaded) {
    for (const binary::LinkSymbol& candidate : loaded.library->symbols()) {
      if (!candidate.defined || !candidate.name.starts_with(name)) continue;
      const std::string offered = readable(candidate.name);
      if (offered == wanted && uses_cxx11_abi(candidate.name) != uses_cxx11_abi(symbol))
        return Namesake{loaded.library, candidate.name, true};
      if (!found && offered.starts_with(wanted_name)) found = Namesake{loaded.library, candidate.name};
    }
  }
  return found;
}

}  // namespace cuwhy::doctor
