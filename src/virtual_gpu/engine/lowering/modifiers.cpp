#include <algorithm>

#include "virtual_gpu/engine/lowering/builder.h"

namespace cuwhy::engine {

std::string_view Modifiers::split(std::string_view spelling) {
  names_.clear();
  const std::string_view mnemonic = spelling.substr(0, spelling.find('.'));
  for (size_t start = mnemonic.size() + 1; start < spelling.size();) {
    names_.push_back(spelling.substr(start, spelling.find('.', start) - start));
    start += names_.back().size() + 1;
  }
  return mnemonic;
}

bool Modifiers::take(std::string_view name) {
  const auto found = std::find(names_.begin(), names_.end(), name);
  if (found == names_.end()) return false;
  names_.erase(found);
  return true;
}

std::optional<u32> Modifiers::take_one(std::initializer_list<std::string_view> names) {
  for (auto own = names_.begin(); own != names_.end(); ++own) {
    const auto* found = std::find(names.begin(), names.end(), *own);
    if (found == names.end()) continue;
    names_.erase(own);
    return found - names.begin();
  }
  return std::nullopt;
}

u32 Modifiers::take_choice(std::initializer_list<std::string_view> names) {
  const auto choice = take_one(names);
  require(choice.has_value());
  return *choice;
}

bool Modifiers::ignore(std::initializer_list<std::string_view> names) {
  bool any = false;
  while (take_one(names)) any = true;
  return any;
}

std::optional<std::string_view> Modifiers::take_starting(std::string_view prefix) {
  for (const std::string_view name : names_) {
    if (name.starts_with(prefix) && take(name)) return name;
  }
  return std::nullopt;
}

Type Modifiers::take_type() {
  for (const std::string_view name : names_) {
    if (const auto type = ptx::type_named(name); type && *type != Type::B128 && take(name)) return *type;
  }
  throw UnknownForm{};
}

u32 Modifiers::take_vector_length() {
  const auto found = take_one({"v2", "v4", "v8"});
  return found ? 2U << *found : 1;
}

Space Modifiers::take_space() {
  // An address itself tells whose shared memory it is in.
  constexpr std::array kSpaces = {Space::Global,   Space::Shared, Space::Shared, Space::Shared, Space::Local,
                                  Space::Constant, Space::Param,  Space::Param,  Space::Param};
  const auto found = take_one({"global", "shared", "shared::cta", "shared::cluster", "local", "const",
                               "param", "param::entry", "param::func"});
  return found ? kSpaces.at(*found) : Space::Generic;
}

}  // namespace cuwhy::engine
