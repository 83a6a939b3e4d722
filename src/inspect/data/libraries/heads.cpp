#include <algorithm>

#include "inspect/data/findings/words.h"
#include "inspect/data/libraries/openmmlab.h"

namespace cuwhy::data {
namespace {

using config::Kind;
using config::Value;

struct Part {
  std::string name;  // Its path in the config.
  const Value* value;
};

void add_parts(const Value& value, const std::string& name, std::vector<Part>& parts) {
  if (value.is(Kind::Dict) || value.is(Kind::Unknown)) parts.push_back({name, &value});
  for (size_t index = 0; index < value.items.size(); ++index) {
    const Value& item = *value.items[index];
    if (value.is(Kind::List)) {
      add_parts(item, fmt::format("{}[{}]", name, index), parts);
    } else {
      add_parts(value[item.spelled()], name + '.' + item.spelled().substr(0, 80), parts);
    }
  }
}

// Whether it predicts the dataset's classes. These others count something else: objectness, borders, the
// pixels of things and stuff together, identities, or the classes of pre-training.
bool is_class_head(const Part& part) {
  const auto mentions = [&](const char* word) { return part.name.find(word) != std::string::npos; };
  return mentions("head") && type_of(*part.value) != "STDCHead" &&
         std::ranges::none_of(std::array{"rpn_head", "semantic_head", "reid", "backbone", "loss", "_cfg"},
                              mentions);
}

// Null unless the part is a head that has a count, or one that may have.
const Value* count_of(const Part& part) {
  const Value& classes = (*part.value)["num_classes"];
  if (part.name == "model") return classes.is(Kind::Unknown) ? &classes : nullptr;
  const std::string_view key = std::string_view(part.name).substr(part.name.rfind('.') + 1);
  const bool is_head_itself = key.find("head") != std::string_view::npos;
  return is_class_head(part) && (is_head_itself || part.value->find("num_classes") != nullptr) ? &classes
                                                                                               : nullptr;
}

struct Count {
  const Part* head;
  i64 classes;
  Location place;
};

std::vector<Count> class_counts(const std::vector<Part>& parts, ConfigReader& reader) {
  std::vector<Count> counts;
  for (const Part& part : parts) {
    const Value* classes = count_of(part);
    if (classes == nullptr) continue;
    if (classes->kind >= Kind::Imported && !reader.request.classes)
      reader.evaluated(*classes, part.name == "model" ? part.name : part.name + ".num_classes");
    if (const auto count = small_integer(*classes); count > 0)
      counts.push_back({&part, *count, classes->place.location()});
  }
  // The main head first.
  std::stable_partition(counts.begin(), counts.end(),
                        [](const Count& count) { return count.head->name.starts_with("model.decode_head"); });
  return counts;
}

void compare_heads(const std::vector<Count>& counts, bool segments, std::vector<Finding>& findings) {
  const Count& main = counts.front();
  const auto differs = [&](const Count& count) { return count.classes != main.classes; };
  const auto other = std::ranges::find_if(counts, differs);
  if (other == counts.end()) return;
  // An auxiliary head with spare outputs only wastes them.
  const bool harmless = segments && std::ranges::min(counts, {}, &Count::classes).classes == main.classes;
  Finding finding = bad_label(harmless ? Severity::Warning : Severity::Error,
                              fmt::format("the heads disagree on `num_classes`: `{}` has {}, and `{}` has {}",
                                          main.head->name, main.classes, other->head->name, other->classes),
                              other->place);
  for (const Count& count : counts)
    finding.quote.push_back(fmt::format("{}:{}: {} for `{}`", count.place.file, count.place.line,
                                        count.classes, count.head->name));
  finding.help = {"every head is trained on the same labels; set `num_classes` in each"};
  findings.push_back(std::move(finding));
}

void check_class_weights(const Count& count, std::vector<Finding>& findings) {
  for (const Value* loss : items_of((*count.head->value)["loss_decode"])) {
    const Value& weights = (*loss)["class_weight"];
    const i64 size = std::ssize(weights.items);
    if (!weights.is(Kind::List) || size == count.classes || (*loss)["use_sigmoid"].truth()) continue;
    findings.push_back(bad_label(Severity::Error,
                                 fmt::format("`{}` has {}, but its `class_weight` has {}", count.head->name,
                                             report::classes_text(count.classes), amount(size, "weight")),
                                 weights.place.location()));
  }
}

void check_sync_bn(const Value& root, const std::vector<Part>& parts, bool segments, ConfigReader& reader) {
  const auto found = std::ranges::find_if(parts, [](const Part& part) {
    const std::string type = type_of(*part.value);
    return type == "SyncBN" || type == "SyncBatchNorm" || type == "MMSyncBN";
  });
  const Value& configured = root["launcher"];
  std::string launcher = reader.request.launcher;
  if (launcher.empty()) launcher = configured.is(Kind::Text) ? configured.text : "none";
  if (found == parts.end() || launcher != "none") return;
  const bool converted = root.find("train_dataloader") != nullptr;
  Finding finding{.code = Code::Environment,
                  .severity = converted ? Severity::Note : Severity::Warning,
                  .message = "the model uses SyncBN, which needs a process group, but no launcher is named",
                  .location = (*found->value)["type"].place.location()};
  finding.causes = {{.id = CauseId::DistributedSetup,
                     .confidence = Confidence::Possible,
                     .message = "started without a launcher, SyncBN fails at the first training step"}};
  if (converted)
    finding.notes = {"this is harmless under MMEngine's Runner, which then turns SyncBN into BN"};
  if (!converted && segments)
    finding.notes = {
        "MMSegmentation's tools/train.py turns SyncBN into BN, but a script or notebook of your own does "
        "not"};
  finding.help = {
      "on one GPU, use `type='BN'`; if you start with dist_train.sh, check with `--launcher pytorch`"};
  reader.plan.findings.push_back(std::move(finding));
}

// Padding is labelled too.
void check_padding(const Value& root, const Heads& heads, std::vector<Finding>& findings) {
  std::vector<Part> parts;
  add_parts(root["model"]["data_preprocessor"], "", parts);
  add_parts(root["data"]["train"], "", parts);
  for (const Part& part : parts) {
    const Value& padding = (*part.value)["seg_pad_val"];
    const auto value = small_integer(padding);
    if (!value || value == heads.ignore || (value >= 0 && value < heads.classes)) continue;
    findings.push_back(
        bad_label(Severity::Warning,
                  fmt::format("masks are padded with {}, which is no class, but `ignore_index` is {}", *value,
                              heads.ignore),
                  padding.place.location()));
    findings.back().help = {
        "a padded batch then holds bad labels; make `seg_pad_val` and `ignore_index` equal"};
  }
}

// A panoptic model counts things and stuff apart.
void count_stuff(const std::vector<Part>& parts, Heads& heads) {
  for (const Part& part : parts) {
    const Value& stuff = (*part.value)["num_stuff_classes"];
    const auto things = small_integer((*part.value)["num_things_classes"]);
    if (!things || !small_integer(stuff) || *things + *small_integer(stuff) <= 0) continue;
    heads.classes = *things + *small_integer(stuff);
    heads.place = stuff.place.location();
    return;
  }
}

}  // namespace

Heads read_heads(const Value& root, ConfigReader& reader) {
  std::vector<Part> parts;
  add_parts(root["model"], "model", parts);
  Heads heads{.segments = root["model"].find("decode_head") != nullptr};
  std::vector<Finding>& findings = reader.plan.findings;
  // A model that reads the classes' names takes as many as the dataset has.
  const bool reads_names =
      root["model"].find("language_model") != nullptr || root["model"].find("text_encoder") != nullptr;
  const std::vector<Count> counts = reads_names ? std::vector<Count>{} : class_counts(parts, reader);
  if (!counts.empty()) {
    compare_heads(counts, heads.segments, findings);
    for (const Count& count : counts) check_class_weights(count, findings);
    const Count fewest = std::ranges::min(counts, {}, &Count::classes);
    const Value& main = *counts.front().head->value;
    const auto is_sigmoid = [](const Value* loss) { return (*loss)["use_sigmoid"].truth(); };
    heads.one_sigmoid = fewest.classes == 1 && std::ranges::any_of(items_of(main["loss_decode"]), is_sigmoid);
    heads.classes = heads.one_sigmoid ? 2 : fewest.classes;
    heads.place = fewest.place;
    if (main.find("ignore_index") != nullptr && !reader.request.ignore)
      reader.evaluated(main["ignore_index"], counts.front().head->name + ".ignore_index");
    heads.ignore = small_integer(main["ignore_index"]).value_or(kVoid);
    if (heads.segments) check_padding(root, heads, findings);
  }
  count_stuff(parts, heads);
  check_sync_bn(root, parts, heads.segments, reader);
  return heads;
}

}  // namespace cuwhy::data
