#include "virtual_gpu/ptx/link.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <unordered_map>
#include <unordered_set>

#include "virtual_gpu/ptx/parser.h"

namespace cuwhy::ptx {
namespace {

using Names = std::unordered_set<std::string_view>;

bool is_in_name(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_' || letter == '$' ||
         letter == '%';
}

// A name or a directive, a string, a comment, or one other character.
std::string_view next_token(std::string_view text) {
  const auto through = [text](std::string_view end, size_t from) {
    return text.substr(0, std::min(text.find(end, from), text.size()) + end.size());
  };
  if (text.starts_with("//")) return through("\n", 2);
  if (text.starts_with("/*")) return through("*/", 2);
  if (text[0] == '"') return through("\"", 1);
  if (text[0] != '.' && !is_in_name(text[0])) return text.substr(0, 1);
  return text.substr(0, std::find_if_not(text.begin() + 1, text.end(), is_in_name) - text.begin());
}

void append_module(std::string& linked, std::string_view text, const Names& renamed, size_t number,
                   u64 first_file) {
  for (bool names_file = false; !text.empty();) {
    const std::string_view token = next_token(text);
    text.remove_prefix(token.size());
    u32 file = 0;
    if (names_file && std::from_chars(token.data(), token.data() + token.size(), file).ec == std::errc{}) {
      linked += std::to_string(first_file + file);
    } else {
      linked += token;
    }
    if (renamed.contains(token)) linked += "$" + std::to_string(number);
    if (std::isspace(static_cast<unsigned char>(token[0])) == 0)
      names_file = token == ".file" || token == ".loc" || token == "inlined_at";
  }
  linked += '\n';
}

}  // namespace

Result<std::string> link(std::span<const std::string> modules) {
  if (modules.size() == 1) return modules[0];
  std::vector<Index> indexes;
  std::unordered_map<std::string_view, u32> users;
  for (const std::string& text : modules) {
    auto index = index_module(text);
    if (!index) return index.error();
    for (const auto& function : index->function_numbers) ++users[function.first];
    for (const auto& variable : index->variables) ++users[variable.first];
    indexes.push_back(std::move(*index));
  }
  std::string linked;
  u64 first_file = 0;
  for (size_t number = 0; number < modules.size(); ++number) {
    const Index& index = indexes[number];
    Names renamed;
    for (const std::string_view name : index.private_names) {
      if (users[name] > 1) renamed.insert(name);
    }
    append_module(linked, modules[number], renamed, number, first_file);
    if (!index.files.empty()) first_file += u64{index.files.rbegin()->first} + 1;
  }
  return linked;
}

std::vector<std::string_view> units_of(std::string_view linked) {
  std::vector<std::string_view> units;
  while (!linked.empty()) {
    units.push_back(linked.substr(0, linked.find("\n.version", linked.find(".version"))));
    linked.remove_prefix(units.back().size());
  }
  return units;
}

}  // namespace cuwhy::ptx
