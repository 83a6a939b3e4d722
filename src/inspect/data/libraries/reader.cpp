#include "inspect/data/libraries/reader.h"

#include <algorithm>

#include "inspect/data/paths.h"

namespace cuwhy::data {

using config::Kind;
using config::Value;

bool ConfigReader::evaluated(const Value& value, const std::string& name) {
  if (value.is(Kind::Unknown) || value.is(Kind::Imported)) {
    cannot_check(fmt::format("`{}`", name),
                 fmt::format("it depends on {} at {}, which cuwhy does not evaluate",
                             value.is(Kind::Imported) ? fmt::format("`{}`", value.text) : value.text,
                             value.place.text()),
                 "a config is never executed; pass paths and `--classes`, or the config that training saved "
                 "in its work folder");
    return false;
  }
  return !value.is(Kind::List) ||
         std::ranges::all_of(value.items, [&](const Value* item) { return evaluated(*item, name); });
}

std::string ConfigReader::find(const std::string& wanted, const std::string& name) {
  std::string found = locate(wanted.empty() ? "." : wanted, folders_around(path));
  if (found.empty()) {
    cannot_check(wanted, fmt::format("there is no such file or folder, which `{}` names", name),
                 "run cuwhy in the folder where training starts, or name the labels' paths as well");
  }
  return found;
}

void ConfigReader::cannot_check(std::string name, std::string reason, std::string help) {
  plan.unchecked.push_back({.name = std::move(name), .reason = std::move(reason), .help = std::move(help)});
}

std::vector<const Value*> items_of(const Value& value) {
  if (value.is(Kind::List)) return {value.items.begin(), value.items.end()};
  return value.is(Kind::None) ? std::vector<const Value*>{} : std::vector{&value};
}

std::optional<i64> small_integer(const Value& value) {
  if (!value.is_number() || !is_small_whole(value.number)) return std::nullopt;
  return static_cast<i64>(value.number);
}

}  // namespace cuwhy::data
