#include "inspect/data/config/load.h"

#include <glob.h>

#include <algorithm>
#include <cstdlib>

#include "core/support/files.h"
#include "core/support/strings.h"
#include "inspect/data/config/statements.h"
#include "inspect/data/config/yaml.h"
#include "inspect/data/files.h"
#include "inspect/data/paths.h"

namespace cuwhy::data::config {
namespace {

constexpr u64 kLargestConfig = 4 << 20;
constexpr int kLongestChain = 32;
constexpr int kMostFiles = 256;
constexpr auto kMissing = std::string::npos;

// What stands for `{{ name }}`, if it is one of MMEngine's variables.
std::optional<std::string> predefined(std::string_view name, const std::string& path) {
  const std::string file(file_name_of(path));
  const size_t dot = std::min(file.rfind('.'), file.size());
  if (name == "fileDirname") return folder_of(absolute_path(path));
  if (name == "fileBasename") return file;
  if (name == "fileBasenameNoExtension") return file.substr(0, dot);
  if (name == "fileExtname") return file.substr(dot);
  const size_t colon = name.find(':');
  if (!name.starts_with('$') || colon == kMissing) return std::nullopt;
  const char* value = std::getenv(std::string(name.substr(1, colon - 1)).c_str());
  return value != nullptr ? value : std::string(name.substr(colon + 1));
}

std::string with_predefined(std::string_view text, const std::string& path) {
  constexpr size_t kLongestName = 512;
  std::string result;
  for (size_t open = 0; (open = text.find("{{")) != kMissing && result.size() <= kLargestConfig;) {
    const size_t size = text.substr(open + 2, kLongestName).find("}}");
    std::string_view name = size == kMissing ? "" : trimmed(text.substr(open + 2, size));
    if (name.size() > 2 && (name[0] == '\'' || name[0] == '"')) name = name.substr(1, name.size() - 2);
    const auto value = predefined(name, path);
    result += text.substr(0, open);
    result += value.value_or("{{");
    text.remove_prefix(open + (value ? size + 4 : 2));
  }
  return result += text;
}

// `inside` a package of the active environment, or of a checkout that the config lies in.
std::string find_in_package(const std::string& package, const std::string& inside, const std::string& from) {
  for (const char* variable : {"VIRTUAL_ENV", "CONDA_PREFIX"}) {
    const char* prefix = std::getenv(variable);
    if (prefix == nullptr) continue;
    glob_t found{};
    glob(fmt::format("{}/lib/python3*/site-packages", prefix).c_str(), 0, nullptr, &found);
    const std::string path =
        found.gl_pathc > 0 ? fmt::format("{}/{}/{}", found.gl_pathv[0], package, inside) : "";
    globfree(&found);
    if (exists(path)) return path;
  }
  return locate(join_path(package, inside), folders_around(from));
}

void mark_as_base(Value* value) {
  if (!value->is_container()) return;
  value->from_base = true;
  for (Value* item : value->items) mark_as_base(item);
  for (const auto& field : value->fields) mark_as_base(field.second);
}

class Loader {
 public:
  explicit Loader(Store& store) : store_(store) {}

  Value* parse(std::string_view source, const std::string& path) {
    const std::string* file = store_.add_file(path);
    const std::string text = with_predefined(source, path);
    store_.spend(static_cast<double>(text.size()), {file, 1});
    Value* variables = nullptr;
    Value* base = nullptr;
    if (lower_case(path).ends_with(".py")) {
      const Node block = parse_python(text, file);
      base = load_bases(bases_of(block, store_), {file, 1});
      const auto import_base = [this](const std::string& name, const Place& place) {
        return import(name, place);
      };
      variables = variables_of(block, base, import_base, store_);
    } else {
      variables = parse_yaml(text, file, store_);
      if (!variables->is(Kind::Dict)) variables->place.refuse("a config must be a mapping of keys to values");
      base = load_bases(variables->find("_base_"), {file, 1});
      variables->erase("_base_");
    }
    return merge(store_.deep_copy(variables), store_.deep_copy(base));
  }

  std::vector<const Value*> missing_bases;

 private:
  Value* load(const std::string& path, const std::string& name, const Place& place) {
    if (path.empty()) return miss(store_.unknown(fmt::format("the missing base `{}`", name), place));
    const Result<std::string> text = read_text(path, kLargestConfig);
    if (!text) place.refuse(fmt::format("its base `{}` cannot be read: {}", name, text.error().message));
    if (++files_ > kMostFiles || ++depth_ > kLongestChain)
      place.refuse("its bases include each other, or are over 32 deep or 256 in all");
    Value* variables = parse(*text, path);
    --depth_;
    mark_as_base(variables);
    return variables;
  }

  Value* miss(Value* unknown) {
    missing_bases.push_back(unknown);
    return unknown;
  }

  Value* load_named(Value* name) {
    if (!name->is(Kind::Text)) return miss(store_.unknown("a base that is no plain string", name->place));
    const std::string& from = *name->place.file;
    const size_t colons = name->text.find("::");
    if (colons == kMissing) return load(locate(name->text, {folder_of(from)}), name->text, name->place);
    const std::string inside = ".mim/configs/" + name->text.substr(colons + 2);
    return load(find_in_package(name->text.substr(0, colons), inside, from), name->text, name->place);
  }

  Value* load_bases(Value* names, const Place& place) {
    Value* all = store_.make(Kind::Dict, place);
    if (names == nullptr) return all;
    for (Value* name : names->is(Kind::List) ? names->items : std::vector{names}) {
      Value* base = load_named(name);
      // Bases may not share a key, so a missing one leaves the others' as they are.
      if (base->is(Kind::Unknown)) all->unknown_fields = base;
      if (base->unknown_fields != nullptr) all->unknown_fields = base->unknown_fields;
      for (Value* key : base->items) all->set(key, base->find(key->spelled()));
    }
    return all;
  }

  Value* import(const std::string& module, const Place& place) {
    const size_t dots = std::min(module.find_first_not_of('.'), module.size());
    std::string path = module.substr(dots);
    std::ranges::replace(path, '.', '/');
    path += ".py";
    if (dots == 0) return load(find_in_package("", path, *place.file), module, place);
    for (size_t level = 1; level < dots; ++level) path.insert(0, "../");
    return load(locate(path, {folder_of(*place.file)}), module, place);
  }

  // Both are trees of their own.
  Value* merge(Value* own, Value* base) {
    if (!own->is(Kind::Dict)) return own;
    const bool replaces = own->find("_delete_") != nullptr && (*own)["_delete_"].truth();
    own->erase("_delete_");
    if (base == nullptr || replaces || (!base->is(Kind::Dict) && !base->is(Kind::Unknown))) {
      base = store_.make(Kind::Dict, own->place);
    } else if (base->is(Kind::Unknown)) {
      Value* unknown = base;
      base = store_.make(Kind::Dict, own->place);
      base->unknown_fields = unknown;
    }
    for (Value* key : own->items) {
      Value* inherited = base->find(key->spelled());
      base->set(key,
                merge(own->find(key->spelled()), inherited != nullptr ? inherited : base->unknown_fields));
    }
    if (own->unknown_fields != nullptr) {
      base->unknown_fields = own->unknown_fields;
      for (auto& [key, value] : base->fields) value = own->find(key) != nullptr ? value : own->unknown_fields;
    }
    return base;
  }

  Store& store_;
  int depth_ = 0;
  int files_ = 0;
};

}  // namespace

Result<Config> parse_config(std::string_view text, const std::string& path, Store& store) {
  try {
    Loader loader(store);
    const Value* root = loader.parse(text, path);
    return Config{root, std::move(loader.missing_bases)};
  } catch (const Refusal& refusal) {
    return Error{refusal.message};
  }
}

Result<Config> load_config(const std::string& path, Store& store) {
  const Result<std::string> text = read_text(path, kLargestConfig);
  if (!text) return error("`{}`: {}", path, text.error().message);
  return parse_config(*text, path, store);
}

}  // namespace cuwhy::data::config
