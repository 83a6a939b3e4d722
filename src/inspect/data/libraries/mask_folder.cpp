// MMSegmentation takes its samples from the split file if there is one, and else from the images.
#include <algorithm>
#include <utility>

#include "core/support/files.h"
#include "core/support/strings.h"
#include "inspect/data/files.h"
#include "inspect/data/findings/words.h"
#include "inspect/data/libraries/openmmlab.h"
#include "inspect/data/names.h"
#include "inspect/data/paths.h"
#include "inspect/data/search.h"
#include "report/words.h"

namespace cuwhy::data {
namespace {

std::string inside(const std::string& folder, const std::string& path) {
  return folder == "." ? path : path.substr(folder.size() + 1);
}

bool has_suffix(const std::string& path, const std::string& suffix) {
  return lower_case(path).ends_with(lower_case(suffix));
}

// Without suffixes. Empty if neither the split nor the images tell.
Result<std::vector<std::string>> sample_names(const MaskFolder& folder, const std::string& name,
                                              ConfigReader& reader) {
  std::vector<std::string> names;
  if (!folder.split_file.empty()) {
    const std::string list = reader.find(folder.split_file, name);
    if (list.empty() || is_folder(list)) return names;
    return read_list(list);
  }
  const std::string images = folder.images.empty() ? "" : locate(folder.images, folders_around(reader.path));
  if (images.empty() || folder.image_suffix.empty() || folder.mask_suffix.empty()) return names;
  for (const std::string& path : list_files(images, reader.plan.unchecked)) {
    const std::string sample = inside(images, path);
    if (has_suffix(sample, folder.image_suffix))
      names.push_back(sample.substr(0, sample.size() - folder.image_suffix.size()));
  }
  return names;
}

}  // namespace

std::vector<LabelFile> select_masks(const MaskFolder& folder, const std::string& name, ConfigReader& reader) {
  const std::string masks = reader.find(folder.masks, name);
  if (masks.empty()) return {};
  std::vector<LabelFile> all;
  std::multimap<std::string, std::string> by_sample;
  const std::vector<std::string> paths = list_files(masks, reader.plan.unchecked);
  std::vector<std::string> foreign;
  for (const std::string& path : paths) {
    const std::string file = inside(masks, path);
    const bool any = folder.mask_suffix.empty();
    if (any && !may_be_mask(file)) foreign.push_back(path);
    if (any ? !may_be_mask(file) : !has_suffix(file, folder.mask_suffix)) continue;
    all.push_back({path, !any});
    by_sample.emplace(
        lower_case(any ? without_suffix(file)
                       : std::string_view(file).substr(0, file.size() - folder.mask_suffix.size())),
        path);
  }
  list_foreign_files(foreign, paths, reader.plan);
  if (all.empty()) {
    reader.cannot_check(masks,
                        folder.mask_suffix.empty()
                            ? "it holds no masks"
                            : fmt::format("no file in it ends in `{}`", folder.mask_suffix),
                        "`seg_map_suffix` says how the masks' names end");
    return {};
  }
  const Result<std::vector<std::string>> names = sample_names(folder, name, reader);
  if (!names) reader.cannot_check(folder.split_file, names.error().message);
  if (!names || names->empty()) return all;

  std::vector<LabelFile> chosen;
  std::vector<std::string> missing;
  for (const std::string& sample : *names) {
    const auto [first, last] = by_sample.equal_range(lower_case(portable_path(sample)));
    if (first == last) missing.push_back(sample + folder.mask_suffix);
    for (auto each = first; each != last; ++each) {
      if (!each->second.empty())
        chosen.push_back({std::exchange(each->second, ""), !folder.mask_suffix.empty()});
    }
  }
  // A dataset of the user's own may add any ending to a sample's name.
  if (chosen.empty() && folder.mask_suffix.empty()) return all;
  if (!missing.empty()) {
    reader.cannot_check(masks, fmt::format("it lacks {} that `{}` would open: {}",
                                           amount(missing.size(), "mask"), name, report::listed(missing, 3)));
  }
  return chosen;
}

}  // namespace cuwhy::data
