#include "inspect/data/search.h"

#include <algorithm>
#include <set>

#include "core/support/files.h"
#include "core/support/strings.h"
#include "inspect/data/files.h"
#include "inspect/data/paths.h"
#include "report/words.h"

namespace cuwhy::data {
namespace {

using Words = std::initializer_list<std::string_view>;

bool ends_in(std::string_view path, Words suffixes) {
  const std::string name = lower_case(file_name_of(path));
  return std::ranges::any_of(suffixes, [&](std::string_view suffix) { return name.ends_with(suffix); });
}

bool is_among(std::string_view word, Words words) { return std::ranges::count(words, lower_case(word)) > 0; }

bool is_class_list(std::string_view path) {
  return is_among(file_name_of(path), {"classes.txt", "_darknet.labels"}) || ends_in(path, {".names"});
}

bool is_in_image_folder(std::string_view path) {
  for (std::string folder = folder_of(path); folder.size() > 1; folder = folder_of(folder)) {
    if (is_among(file_name_of(folder), {"images", "image", "img", "imgs", "img_dir", "jpegimages",
                                        "leftimg8bit", "imagestr", "imagests", "imagesval"})) {
      return true;
    }
  }
  return false;
}

std::optional<Format> format_of(std::string_view path) {
  if (ends_in(path, {".json"})) return Format::Coco;
  if (ends_in(path, {".txt"})) return Format::Yolo;
  return may_be_mask(path) ? std::optional(Format::Mask) : std::nullopt;
}

struct Search {
  Plan& plan;
  std::array<std::vector<LabelFile>, kFormatNames.size()> files;
  std::set<std::string> taken;
  std::string class_list;

  void take(const std::string& path, Format format, bool certain) {
    if (taken.insert(path).second) files.at(static_cast<size_t>(format)).push_back({path, certain});
  }

  void take_folder(const std::string& folder) {
    const std::vector<std::string> paths = list_files(folder, plan.unchecked);
    // An image is the input of a label file of the same name beside it.
    std::set<std::string_view> texts;
    std::set<std::string_view> lossless;
    for (const std::string& path : paths) {
      if (ends_in(path, {".txt"})) texts.insert(without_suffix(path));
      if (ends_in(path, {".png", ".npy"})) lossless.insert(without_suffix(path));
      if (class_list.empty() && is_class_list(path)) class_list = path;
    }
    for (const std::string& path : paths) {
      const auto format = format_of(path);
      if (!format) continue;
      const std::string_view inside = std::string_view(path).substr(folder == "." ? 0 : folder.size());
      const bool is_input =
          *format == Format::Mask &&
          (is_in_image_folder(inside) || (is_picture(path) && texts.contains(without_suffix(path))) ||
           (ends_in(path, {".jpg", ".jpeg"}) && lossless.contains(without_suffix(path))));
      if (is_input) {
        plan.left_out.push_back(path);
      } else {
        take(path, *format, false);
      }
    }
  }

  void read_class_list(LabelSet& set) const {
    const auto names = read_list(class_list);
    if (!names) return plan.unchecked.push_back({.name = class_list, .reason = names.error().message});
    if (names->empty()) return;
    set.rules.names = *names;
    set.rules.classes = std::min<i64>(std::ssize(*names), kMostClasses);
  }
};

}  // namespace

bool is_picture(std::string_view path) {
  return ends_in(path, {".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".gif", ".avif", ".dng",
                        ".heic", ".heif", ".jp2", ".mpo"});
}

bool may_be_mask(std::string_view path) {
  return is_picture(path) ||
         ends_in(path, {".npy", ".npz", ".npy.gz", ".nii", ".nii.gz", ".hdr", ".nrrd", ".mha", ".mhd"});
}

bool is_known_other_text(std::string_view path) {
  const std::string_view name = file_name_of(path);
  return is_among(name.substr(0, name.find('.')), {"classes", "labels", "readme", "license", "notes", "train",
                                                   "val", "valid", "test", "trainval", "requirements"});
}

Result<> search_paths(const std::vector<std::string>& paths, const LabelSet& model, Plan& plan) {
  Search search{plan};
  for (const std::string& given : paths) {
    const std::string path = locate(given);
    if (path.empty()) return error("there is no file or folder `{}`", given);
    if (is_folder(path)) {
      search.take_folder(path);
    } else if (is_class_list(path)) {
      search.class_list = path;
    } else {
      search.take(path, format_of(path).value_or(Format::Mask), true);
    }
  }
  for (const Format format : {Format::Mask, Format::Coco, Format::Yolo}) {
    LabelSet set = model;
    set.name = report::listed(paths, 2);
    set.format = format;
    set.files = std::move(search.files.at(static_cast<size_t>(format)));
    if (set.files.empty()) continue;
    if (format == Format::Yolo && !set.rules.classes && !search.class_list.empty())
      search.read_class_list(set);
    plan.sets.push_back(std::move(set));
  }
  return {};
}

}  // namespace cuwhy::data
