// Follows check_det_dataset and img2label_paths in ultralytics/data/utils.py, as of 8.4.
#include "inspect/data/libraries/ultralytics.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "core/support/files.h"
#include "core/support/strings.h"
#include "inspect/data/files.h"
#include "inspect/data/findings/words.h"
#include "inspect/data/names.h"
#include "inspect/data/paths.h"

namespace cuwhy::data {
namespace {

using config::Kind;
using config::Value;

// Ultralytics also takes a number in quotes.
std::optional<i64> integer_in(const Value& value) {
  Value number{.kind = Kind::Float, .number = NAN};
  std::from_chars(value.text.data(), value.text.data() + value.text.size(), number.number);
  return small_integer(value.is(Kind::Text) ? number : value);
}

void read_classes(const Value& root, ConfigReader& reader, LabelSet& set) {
  const Value& names = root["names"];
  const auto count = integer_in(root["nc"]);
  const auto fault = [&](const Value& at, std::string message) {
    reader.plan.findings.push_back(bad_label(Severity::Error, std::move(message), at.place.location()));
  };
  if (count > 0) {
    set.rules.classes = count;
    set.classes_place = root["nc"].place.location();
  }
  if (!names.is_container() || names.items.empty() || std::ssize(names.items) > kMostClasses) return;
  const i64 size = std::ssize(names.items);
  if (count && count != size)
    fault(root["nc"], fmt::format("`nc` is {}, but `names` has {}", *count, report::classes_text(size)));
  set.rules.classes = size;
  set.rules.names.resize(size);
  bool misnumbered = false;
  for (i64 position = 0; position < size; ++position) {
    const Value& item = *names.items[position];
    const i64 label = names.is(Kind::List) ? position : integer_in(item).value_or(-1);
    if (label >= 0 && label < size) {
      set.rules.names[label] = (names.is(Kind::List) ? item : names[item.spelled()]).spelled();
    } else if (!std::exchange(misnumbered, true)) {
      fault(item,
            fmt::format("`names` has the key {}, but its keys must be 0 to {}", item.spelled(), size - 1));
    }
  }
}

void read_keypoints(const Value& shape, ConfigReader& reader, LabelSet& set) {
  set.rules.keypoints = Keypoints{};
  if (!shape.truth()) return;
  const bool is_pair = shape.is(Kind::List) && shape.items.size() == 2;
  const i64 count = is_pair ? integer_in(*shape.items[0]).value_or(0) : 0;
  const i64 fields = is_pair ? integer_in(*shape.items[1]).value_or(0) : 0;
  if (count > 0 && (fields == 2 || fields == 3)) {
    set.rules.keypoints = {static_cast<size_t>(count), static_cast<size_t>(fields)};
    return;
  }
  set.rules.keypoints.reset();
  reader.plan.findings.push_back(
      bad_label(Severity::Error, "`kpt_shape` must be the number of keypoints and then 2 or 3, as in [17, 3]",
                shape.place.location()));
}

void use_masks(const Value& root, LabelSet& set) {
  set.format = Format::Mask;
  set.rules.ignore = kVoid;
  if (set.rules.classes == 1) {
    set.rules.classes = 2;
    set.rules.names.insert(set.rules.names.begin(), "background");
  }
  const Value& mapping = root["label_mapping"];
  for (const Value* key : mapping.items) {
    if (const auto value = integer_in(*key))
      set.rules.mapping[*value] = integer_in(mapping[key->spelled()]).value_or(kVoid);
  }
}

// Ultralytics looks for a relative `path` in the folder `datasets` too.
std::string dataset_folder(const Value& root, const std::string& config) {
  const std::string own = folder_of(config).empty() ? "." : folder_of(config);
  if (!root["path"].truth()) return own;
  std::vector<std::string> roots = folders_around(config);
  for (const std::string& folder : folders_around(config)) roots.push_back(join_path(folder, "datasets"));
  roots.emplace_back("../datasets");
  const std::string found = locate(root["path"].spelled(), roots);
  // A dataset that was moved together with its YAML file.
  const std::vector<const Value*> train = items_of(root["train"]);
  if (found.empty() && !train.empty() && !locate(train[0]->spelled(), {own}).empty()) return own;
  return found.empty() ? root["path"].spelled() : found;
}

// The path with its last folder `images` replaced.
std::string beside_images(const std::string& path, const std::string& folder) {
  const size_t at = lower_case('/' + path + '/').rfind("/images/");
  return at == std::string::npos ? path : path.substr(0, at) + folder + path.substr(at + 6);
}

struct Splits {
  ConfigReader& reader;
  std::string folder;
  std::string labels;  // The name of the folder beside `images`.
  std::map<std::string, std::multimap<std::string, std::string>> listings;  // By folder, then by stem.

  bool holds_labels(const LabelSet& set, const std::string& path) const {
    if (set.format == Format::Mask) return is_picture(path);
    return lower_case(path).ends_with(".txt");
  }

  // An image without a label file is a background, so only files that exist are added.
  void add_labels_of(const std::string& image, LabelSet& set) {
    const std::string wanted = beside_images(folder_of(image), labels);
    const auto [listing, is_new] = listings.try_emplace(wanted);
    if (const std::string found = is_new ? locate(wanted.empty() ? "." : wanted) : ""; !found.empty()) {
      for (const std::string& path : list_files(found, reader.plan.unchecked)) {
        if (folder_of(path) == (found == "." ? "" : found) && holds_labels(set, path))
          listing->second.emplace(lower_case(without_suffix(file_name_of(path))), path);
      }
    }
    const auto [first, last] = listing->second.equal_range(lower_case(without_suffix(file_name_of(image))));
    for (auto each = first; each != last; ++each) set.files.push_back({each->second});
    listing->second.erase(first, last);
  }

  void add_listed(const std::string& list, LabelSet& set) {
    const auto images = read_list(list);
    if (!images) return reader.cannot_check(list, images.error().message);
    for (const std::string& image : *images) {
      const bool beside = image.starts_with("./") || image.starts_with(".\\");
      add_labels_of(beside ? join_path(folder_of(list), portable_path(image)) : portable_path(image), set);
    }
  }

  void add_folder(const std::string& images, LabelSet& set) {
    const std::vector<std::string> paths =
        is_folder(images) ? list_files(images, reader.plan.unchecked) : std::vector<std::string>{};
    for (const std::string& path : paths) {
      if (is_picture(path)) add_labels_of(path, set);
    }
    // Labels can be checked without their images.
    const std::string found = locate(beside_images(images, labels));
    if (std::ranges::any_of(paths, is_picture) || found.empty()) return;
    for (const std::string& path : list_files(found, reader.plan.unchecked)) {
      if (holds_labels(set, path))
        set.files.push_back({path, set.format == Format::Mask || !is_known_other_text(path)});
    }
  }

  void add(const std::string& entry, LabelSet& set) {
    std::string path = portable_path(entry);
    const auto anywhere = [&](const std::string& each) {
      return !locate(each, {folder}).empty() || !locate(beside_images(each, labels), {folder}).empty();
    };
    // Roboflow writes `../train/images` for a folder beside the YAML file.
    if (!anywhere(path) && path.starts_with("../")) path.erase(0, 3);
    std::string found = locate(path, {folder});
    if (found.empty())
      found = anywhere(path) ? join_path(folder, path) : reader.find(join_path(folder, path), set.name);
    if (found.empty()) return;
    listings.clear();
    const size_t before = set.files.size();
    if (exists(found) && !is_folder(found)) {
      add_listed(found, set);
    } else {
      add_folder(found, set);
    }
    if (set.files.size() == before && set.name != "test") {
      reader.cannot_check(
          found, "none of its images has a label file",
          fmt::format("labels lie at the images' paths, with `{}` for the last folder `images`", labels));
    }
  }
};

}  // namespace

bool is_ultralytics(const Value& root, const std::string& path) {
  return !lower_case(path).ends_with(".py") && root.find("model") == nullptr &&
         (root.find("names") != nullptr || root.find("nc") != nullptr || root.find("train") != nullptr);
}

void read_ultralytics(const Value& root, ConfigReader& reader) {
  LabelSet model{.format = Format::Yolo, .rules = {.loader = Loader::Ultralytics}};
  read_classes(root, reader, model);
  read_keypoints(root["kpt_shape"], reader, model);
  Splits splits{reader, dataset_folder(root, reader.path), "labels"};
  const auto has = [&](const char* folder) { return is_folder(join_path(splits.folder, folder)); };
  if (root["masks_dir"].truth() || (has("masks") && !has("labels"))) {
    splits.labels = root["masks_dir"].truth() ? root["masks_dir"].spelled() : "masks";
    use_masks(root, model);
  }
  if (!reader.wants_files()) return reader.plan.add(std::move(model));
  if (root.find("max_depth") != nullptr || root.find("depth_scale") != nullptr)
    return reader.cannot_check(reader.path, "its labels are depths, not classes");
  for (const char* name : {"train", "val", "validation", "test"}) {
    LabelSet set = model;
    set.name = name;
    set.trains = set.name == "train";
    for (const Value* entry : items_of(root[name])) splits.add(entry->spelled(), set);
    if (!set.files.empty()) reader.plan.add(std::move(set));
  }
}

}  // namespace cuwhy::data
