#include "core/support/text.h"

#include <cxxabi.h>
#include <fmt/core.h>

#include <array>
#include <cstdlib>
#include <memory>

namespace cuwhy {

std::string counted(u64 count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : noun.ends_with("ch") ? "es" : "s");
}

std::string byte_size(u64 bytes) {
  constexpr u64 kMebibyte = 1 << 20;
  if (bytes < kMebibyte) return counted(bytes, "byte");
  constexpr std::array kUnits = {"MiB", "GiB", "TiB", "PiB", "EiB"};
  double value = static_cast<double>(bytes) / kMebibyte;
  size_t unit = 0;
  for (; value >= 1024; ++unit) value /= 1024;
  return fmt::format("{:.2f} {}", value, kUnits[unit]);
}

std::string demangle(std::string_view symbol) {
  std::string name(symbol);
  // A plain name such as "f" would be read as the type `float`.
  if (!name.starts_with("_Z")) return name;
  const std::unique_ptr<char, decltype(&std::free)> text(
      abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), &std::free);
  return text ? text.get() : name;
}

std::string short_function_name(std::string_view demangled) {
  // What is left outside all brackets is "return_type scope::name".
  std::string outside;
  int depth = 0;
  for (const char letter : demangled) {
    if (letter == '<' || letter == '(' || letter == '{' || letter == '[') {
      ++depth;
    } else if (letter == '>' || letter == ')' || letter == '}' || letter == ']') {
      --depth;
    } else if (depth == 0) {
      outside += letter;
    }
  }
  const std::string name = outside.substr(outside.find_last_of(": ") + 1);
  return name.empty() ? std::string(demangled) : name;
}

}  // namespace cuwhy
