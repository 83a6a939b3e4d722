#include "inspect/data/search.h"

#include <algorithm>
#include <map>
#include <set>

#include "core/support/files.h"
#include "core/support/strings.h"
#include "inspect/data/files.h"
#include "inspect/data/formats/mask.h"
#include "inspect/data/names.h"
#include "inspect/data/paths.h"
#include "report/words.h"

namespace cuwhy::data {
namespace {

std::optional<Format> format_of(std::string_view path) {
  if (ends_in(path, {".json"})) return Format::Coco;
  if (ends_in(path, {".txt"})) return Format::Yolo;
  return may_be_mask(path) ? std::optional(Format::Mask) : std::nullopt;
}

bool holds_objects(const std::string& path) {
  const Result<std::string> text = read_text(path);
  return text && read_yolo(*text, std::nullopt).plausible;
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
    std::map<std::string_view, const std::string*> texts;
    std::set<std::string_view> lossless;
    for (const std::string& path : paths) {
      if (ends_in(path, {".txt"})) texts.emplace(without_suffix(path), &path);
      if (ends_in(path, {".png", ".npy"})) lossless.insert(without_suffix(path));
      if (class_list.empty() && is_class_list(path)) class_list = path;
    }
    const auto is_input = [&](const std::string& path) {
      const Purpose purpose =
          purpose_of_path(std::string_view(path).substr(folder == "." ? 0 : folder.size()));
      // An archive may hold an image together with its labels.
      if (purpose == Purpose::Input && !ends_in(path, {".npz", ".h5", ".hdf5", ".hdf"})) return true;
      if (is_jpeg(path) && lossless.contains(without_suffix(path))) return true;
      const auto text = texts.find(without_suffix(path));
      return is_picture(path) && text != texts.end() && (is_jpeg(path) || holds_objects(*text->second));
    };
    std::vector<std::string> foreign;
    for (const std::string& path : paths) {
      std::optional<Format> format = format_of(path);
      if (!format && !cannot_hold_labels(path) && starts_as_mask(read_head(path))) format = Format::Mask;
      if ((format == Format::Mask || ends_in(path, {".dcm"})) && is_input(path)) {
        plan.left_out.push_back(path);
      } else if (format) {
        take(path, *format, false);
      } else {
        foreign.push_back(path);
      }
    }
    list_foreign_files(foreign, paths, plan);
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

void list_foreign_files(const std::vector<std::string>& foreign, const std::vector<std::string>& all,
                        Plan& plan) {
  std::set<std::string_view> headers;
  for (const std::string& path : all) {
    if (ends_in(path, {".nhdr", ".mhd"})) headers.insert(without_suffix(path));
  }
  std::map<std::string, std::vector<std::string>> kinds;  // By folder and suffix.
  for (const std::string& path : foreign) {
    const std::string_view stem = without_suffix(path);
    const bool is_data_file = ends_in(path, {".raw", ".zraw", ".raw.gz"}) &&
                              (headers.contains(stem) || headers.contains(without_suffix(stem)));
    if (is_data_file || cannot_hold_labels(path)) continue;
    kinds[join_path(folder_of(path), '*' + path.substr(stem.size()))].push_back(path);
  }
  for (const auto& [pattern, paths] : kinds) {
    const bool is_one = paths.size() == 1;
    const std::string who =
        is_one ? "it"
               : fmt::format("{} files, such as {},", report::grouped(paths.size()), file_name_of(paths[0]));
    plan.unchecked.push_back({.name = is_one ? paths[0] : pattern,
                              .reason = who + " may hold labels, in a format that cuwhy does not read",
                              .help = kScanHelp});
  }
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
