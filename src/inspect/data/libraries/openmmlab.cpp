#include "inspect/data/libraries/openmmlab.h"

namespace cuwhy::data {
namespace {

using config::Kind;
using config::Value;

// Every wrapper and loader holds what it wraps as `dataset` or `datasets`.
void read_datasets(const Dataset& outer, const Heads& heads, ConfigReader& reader) {
  const auto descend = [&](const Value& inner, const std::string& step) {
    read_datasets({inner, outer.name + step, outer.split, outer.uses_mmengine}, heads, reader);
  };
  const Value& value = outer.value;
  if (value.is(Kind::List)) {
    for (size_t index = 0; index < value.items.size(); ++index)
      descend(*value.items[index], fmt::format("[{}]", index));
  } else if (!reader.evaluated(value, outer.name) || !value.is(Kind::Dict)) {
    return;
  } else if (const Value* datasets = value.find("datasets")) {
    descend(*datasets, ".datasets");
  } else if (value.find("dataset") != nullptr || outer.name.ends_with("_dataloader")) {
    descend(value["dataset"], ".dataset");
  } else {
    read_dataset(outer, heads, reader);
  }
}

}  // namespace

std::string type_of(const Value& value) {
  const Value& type = value["type"];
  return type.is(Kind::Unknown) ? "" : type.text.substr(type.text.rfind('.') + 1);
}

void read_openmmlab(const Value& root, ConfigReader& reader) {
  const Heads heads = read_heads(root, reader);
  const bool uses_mmengine = root.find("data") == nullptr || root.find("train_dataloader") != nullptr;
  for (const std::string split : {"train", "val", "test"}) {
    const std::string name = uses_mmengine ? split + "_dataloader" : "data." + split;
    read_datasets({uses_mmengine ? root[name] : root["data"][split], name, split, uses_mmengine}, heads,
                  reader);
    if (!reader.wants_files() && !reader.plan.sets.empty()) return;
  }
  if (!reader.wants_files()) {
    reader.plan.add(
        {.rules = {.classes = heads.classes, .ignore = heads.ignore}, .classes_place = heads.place});
  }
}

}  // namespace cuwhy::data
