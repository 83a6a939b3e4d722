#include "inspect/data/plan.h"

#include <algorithm>
#include <set>

#include "core/support/files.h"
#include "core/support/strings.h"
#include "inspect/data/config/load.h"
#include "inspect/data/libraries/openmmlab.h"
#include "inspect/data/libraries/ultralytics.h"
#include "inspect/data/paths.h"
#include "inspect/data/search.h"

namespace cuwhy::data {
namespace {

bool is_config(const std::string& path) {
  const std::string name = lower_case(path);
  return (name.ends_with(".py") || name.ends_with(".yaml") || name.ends_with(".yml")) && !is_folder(path);
}

void override_rules(const Request& request, LabelSet& set) {
  Rules& rules = set.rules;
  if (request.classes) {
    rules.classes = request.classes;
    set.classes_place.reset();
  }
  if (request.reduce_zero_label && set.format == Format::Mask) {
    rules.reduce_zero_label = true;
    rules.ignore = rules.ignore.value_or(kVoid);
  }
  if (request.ignore) rules.ignore = request.ignore;
  rules.arrays = request.arrays;
}

Result<> read_config(const Request& request, Plan& plan) {
  const std::string path = locate(request.config);
  if (path.empty()) return error("there is no config `{}`", request.config);
  config::Store store;
  const Result<config::Config> loaded = config::load_config(path, store);
  if (!loaded) return error("cannot read the config: {}", loaded.error().message);
  ConfigReader reader{request, path, plan};
  for (const config::Value* base : loaded->missing_bases) {
    plan.unchecked.push_back(
        {.name = base->place.text(), .reason = fmt::format("what {} sets was not checked", base->text)});
  }
  if (is_ultralytics(*loaded->root, path)) {
    read_ultralytics(*loaded->root, reader);
  } else {
    read_openmmlab(*loaded->root, reader);
  }
  return {};
}

}  // namespace

void Plan::add(LabelSet set) {
  for (LabelSet& other : sets) {
    if (other.format != set.format || other.rules != set.rules) continue;
    if (other.files == set.files) return;
    if (other.name != set.name) continue;
    std::set<std::string> known;
    for (const LabelFile& file : other.files) known.insert(file.path);
    for (LabelFile& file : set.files) {
      if (!known.contains(file.path)) other.files.push_back(std::move(file));
    }
    return;
  }
  sets.push_back(std::move(set));
}

Result<Plan> make_plan(Request request) {
  const auto config = std::ranges::find_if(request.paths, is_config);
  if (request.config.empty() && config != request.paths.end()) {
    request.config = *config;
    request.paths.erase(config);
  }
  if (request.paths.empty() && request.config.empty())
    return Error{"name the files or folders to check, or a config with --config"};

  Plan plan;
  if (!request.config.empty()) {
    if (const Result<> read = read_config(request, plan); !read) return read.error();
  }
  if (!request.paths.empty()) {
    const LabelSet model = plan.sets.empty() ? LabelSet{} : plan.sets.front();
    plan.sets.clear();
    if (const Result<> found = search_paths(request.paths, model, plan); !found) return found.error();
  }
  for (LabelSet& set : plan.sets) override_rules(request, set);
  return plan;
}

}  // namespace cuwhy::data
