#include <algorithm>

#include "core/knowledge/table.h"
#include "core/support/strings.h"
#include "inspect/data/files.h"
#include "inspect/data/findings/words.h"
#include "inspect/data/libraries/openmmlab.h"
#include "inspect/data/paths.h"

namespace cuwhy::data {
namespace {

using config::Kind;
using config::Value;

// Its row in knowledge/datasets.toml, or null.
const knowledge::Row* built_in(const std::string& type, bool masks) {
  static const knowledge::Row table = knowledge::read_file("datasets");
  for (const knowledge::Row& row : table.rows(masks ? "mmseg" : "mmdet")) {
    if (std::ranges::count(row.texts("types"), type) > 0) return &row;
  }
  return nullptr;
}

// The step of a pipeline that loads the labels, or None.
const Value& loading_step(const Value& pipeline) {
  if (pipeline.is(Kind::Unknown)) return pipeline;
  for (const Value* step : items_of(pipeline)) {
    if (type_of(*step) == "LoadAnnotations") return *step;
  }
  const auto unknown = std::ranges::find(pipeline.items, Kind::Unknown, &Value::kind);
  static const Value kNone;
  return unknown != pipeline.items.end() ? **unknown : kNone;
}

class DatasetReader {
 public:
  DatasetReader(const Dataset& dataset, const Heads& heads, ConfigReader& reader)
      : dataset_(dataset), value_(dataset.value), heads_(heads), reader_(reader), type_(type_of(value_)) {
    const Value& prefix = value_["data_prefix"];
    masks_ = heads.segments || value_.find("img_dir") != nullptr || prefix.find("seg_map_path") != nullptr;
    known_ = built_in(type_, masks_);
  }

  void read() {
    if (value_["type"].is(Kind::Unknown) && !evaluated("type")) return;
    if (!fact("unread").empty() && reader_.wants_files())
      return reader_.cannot_check(
          fmt::format("`{}`", dataset_.name),
          fmt::format("{} holds {}, which cuwhy does not read", type_, fact("unread")));
    set_ = {.name = dataset_.split,
            .format = masks_ ? Format::Mask : Format::Coco,
            .rules = {.loader = masks_ ? (dataset_.uses_mmengine ? Loader::Mmseg1 : Loader::Mmseg0)
                                       : Loader::Mmdet},
            .trains = dataset_.split == "train",
            .classes_place = heads_.place};
    if (!read_classes() || (masks_ && !read_shift())) return;
    if (!reader_.wants_files()) return reader_.plan.add(set_);
    if (!evaluated("data_root")) return;
    if (masks_) {
      add_masks();
    } else {
      add_annotations();
    }
    if (!set_.files.empty()) reader_.plan.add(set_);
  }

 private:
  bool evaluated(const char* key) { return reader_.evaluated(value_[key], dataset_.name + '.' + key); }
  std::string fact(std::string_view key) const { return known_ != nullptr ? known_->text(key) : ""; }
  std::string below_root(const Value& path) const { return join_path(value_["data_root"].text, path.text); }

  void add_finding(Severity severity, std::string message, std::optional<Location> place, std::string help) {
    reader_.plan.findings.push_back(bad_label(severity, std::move(message), std::move(place)));
    reader_.plan.findings.back().help = {std::move(help)};
  }

  bool read_names(const Value& given, std::vector<std::string>& names) {
    if (!reader_.evaluated(given,
                           dataset_.name + (dataset_.uses_mmengine ? ".metainfo.classes" : ".classes")))
      return false;
    if (given.is(Kind::List)) {
      for (const Value* name : given.items) names.push_back(name->spelled());
    } else if (given.is(Kind::Text)) {
      const auto listed = read_list(locate(given.text, folders_around(reader_.path)));
      names = listed ? *listed : std::vector{given.text};
      if (listed) return true;
      add_finding(Severity::Error,
                  fmt::format("`classes` is the string `{}`, and there is no such file", given.text),
                  given.place.location(),
                  fmt::format("for a single class, write `('{}',)`, with the comma", given.text));
    }
    return true;
  }

  bool read_classes() {
    Rules& rules = set_.rules;
    const Value& given = dataset_.uses_mmengine ? value_["metainfo"]["classes"] : value_["classes"];
    if (!read_names(given, rules.names)) return false;
    i64 count = std::ssize(rules.names);
    if (known_ != nullptr && rules.names.empty()) {
      rules.names = known_->texts("names");
      rules.names_are_assumed = true;
      count = known_->number("classes");
    } else if (known_ != nullptr && masks_ && known_->number("classes") > 0 && !map_subset(given)) {
      return false;
    }
    if (masks_) rules.ignore = heads_.ignore;
    rules.classes = heads_.classes;
    // Without a model, the dataset's own count is the best there is.
    if (!rules.classes && count > 0) rules.classes = std::min(count, kMostClasses);
    if (!heads_.classes || count == 0 || count == heads_.classes || (heads_.one_sigmoid && count == 1))
      return true;
    const bool certain = !rules.names_are_assumed && count > heads_.classes;
    add_finding(certain ? Severity::Error : Severity::Warning,
                fmt::format("`num_classes` is {}, but {} {}", *heads_.classes,
                            rules.names_are_assumed ? type_ + " has" : "the dataset names",
                            report::classes_text(count)),
                heads_.place,
                rules.names_are_assumed
                    ? "name your own classes in the dataset's config, or set `num_classes` in every head"
                    : fmt::format("set `num_classes={}` in every head", count));
    return true;
  }

  // Names that are given to a built-in dataset pick and renumber its own classes.
  bool map_subset(const Value& given) {
    const std::vector<std::string>& own = known_->texts("names");
    const std::vector<std::string>& names = set_.rules.names;
    if (own == names || (own.empty() && std::ssize(names) == known_->number("classes"))) return true;
    if (own.empty()) {
      reader_.cannot_check(
          fmt::format("`{}`", dataset_.name),
          fmt::format("it picks some of {}'s classes, whose names cuwhy does not know", type_));
      return false;
    }
    for (const std::string& name : names) {
      if (std::ranges::count(own, name) > 0) continue;
      add_finding(Severity::Warning,
                  fmt::format("{} has no class `{}`, and refuses names that are not its own", type_, name),
                  given.place.location(),
                  fmt::format("for classes of your own, use `type='{}'`",
                              dataset_.uses_mmengine ? "BaseSegDataset" : "CustomDataset"));
      return true;
    }
    for (size_t index = 0; index < own.size(); ++index) {
      const auto kept = std::ranges::find(names, own[index]);
      set_.rules.mapping[static_cast<i64>(index)] = kept != names.end() ? kept - names.begin() : kVoid;
    }
    return true;
  }

  // Both the dataset and LoadAnnotations have `reduce_zero_label`. In 0.x the first is for evaluation and the
  // second for training; in 1.x the second may be left out, and must otherwise agree.
  bool read_shift() {
    const Value& step = loading_step(value_["pipeline"]);
    const Value& of_dataset = value_["reduce_zero_label"];
    const Value& of_step = step["reduce_zero_label"];
    const bool step_decides = !dataset_.uses_mmengine && !step.is(Kind::None);
    if (!reader_.request.reduce_zero_label &&
        !(step_decides ? reader_.evaluated(of_step, dataset_.name + ".pipeline")
                       : evaluated("reduce_zero_label"))) {
      return false;
    }
    Rules& rules = set_.rules;
    rules.zero_is_unlabelled = fact("reduce_zero_label") == "true";
    const bool by_dataset = of_dataset.is_number() ? of_dataset.truth() : rules.zero_is_unlabelled;
    const bool by_step = of_step.is_number() && of_step.truth();
    // A dataset class of the user's own may set it in its code.
    const bool dataset_is_known = of_dataset.is_number() || (known_ != nullptr && of_dataset.is(Kind::None));
    rules.reduce_zero_label = step_decides || !dataset_is_known ? by_step : by_dataset;
    const Value& decisive = by_step || !of_dataset.is_number() ? of_step : of_dataset;
    if (decisive.is_number()) set_.reduce_place = decisive.place.location();
    if (dataset_is_known && by_dataset != by_step &&
        (of_step.is_number() || (step_decides && of_step.is(Kind::None)))) {
      add_finding(dataset_.uses_mmengine ? Severity::Error : Severity::Warning,
                  fmt::format("`reduce_zero_label` is {} in the dataset, but {} in its `LoadAnnotations`",
                              by_dataset ? "True" : "False", by_step ? "True" : "False"),
                  set_.reduce_place.value_or(step.place.location()),
                  dataset_.uses_mmengine
                      ? "set it in the dataset alone"
                      : "training and evaluation then number the classes differently; make them equal");
    }
    return true;
  }

  void add_masks() {
    const bool modern = dataset_.uses_mmengine;
    const Value& masks = modern ? value_["data_prefix"]["seg_map_path"] : value_["ann_dir"];
    const Value& images = modern ? value_["data_prefix"]["img_path"] : value_["img_dir"];
    const char* split_key = modern ? "ann_file" : "split";
    const std::string name = dataset_.name + (modern ? ".data_prefix" : ".ann_dir");
    if (!reader_.evaluated(masks, name) || !evaluated(split_key) || !evaluated("seg_map_suffix")) return;
    if (masks.is(Kind::None) && set_.trains)
      reader_.cannot_check(fmt::format("`{}`", name), "it names no folder of masks");
    const auto suffix = [&](const char* key) {
      return value_[key].is(Kind::Text) ? value_[key].text : fact(key);
    };
    const size_t parts = std::max(items_of(masks).size(), items_of(value_[split_key]).size());
    for (size_t part = 0; part < parts && !masks.is(Kind::None); ++part) {
      const auto path_in = [&](const Value& paths) {
        const std::vector<const Value*> items = items_of(paths);
        const Value* path = items.empty() ? nullptr : items[std::min(part, items.size() - 1)];
        return path != nullptr && path->is(Kind::Text) && (&paths == &masks || path->truth())
                   ? below_root(*path)
                   : "";
      };
      const MaskFolder folder{path_in(masks), suffix("seg_map_suffix"), path_in(images), suffix("img_suffix"),
                              path_in(value_[split_key])};
      for (LabelFile& file : select_masks(folder, dataset_.name, reader_))
        set_.files.push_back(std::move(file));
    }
    if (known_ != nullptr || set_.files.empty()) return;
    add_finding(
        Severity::Note,
        fmt::format("cuwhy does not know the dataset type `{}`, so only the config's settings apply", type_),
        value_["type"].place.location(),
        "if its code sets `reduce_zero_label`, check with `--reduce-zero-label`");
  }

  void add_annotations() {
    if (!evaluated("ann_file")) return;
    if (!value_["ann_file"].truth())
      reader_.cannot_check(fmt::format("`{}`", dataset_.name), "it names no `ann_file`");
    for (const Value* file : items_of(value_["ann_file"])) {
      if (!lower_case(file->text).ends_with(".json")) {
        if (file->truth())
          reader_.cannot_check(below_root(*file), "of MMDetection's formats, cuwhy reads only COCO JSON");
      } else if (std::string path = reader_.find(below_root(*file), dataset_.name); !path.empty()) {
        set_.files.push_back({std::move(path)});
      }
    }
  }

  const Dataset& dataset_;
  const Value& value_;
  const Heads& heads_;
  ConfigReader& reader_;
  std::string type_;
  bool masks_ = false;
  const knowledge::Row* known_ = nullptr;
  LabelSet set_;
};

}  // namespace

void read_dataset(const Dataset& dataset, const Heads& heads, ConfigReader& reader) {
  DatasetReader(dataset, heads, reader).read();
}

}  // namespace cuwhy::data
