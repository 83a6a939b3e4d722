#include "inspect/data/scan.h"

#include <atomic>
#include <mutex>

#include "core/support/thread_pool.h"
#include "inspect/data/census.h"
#include "inspect/data/files.h"
#include "inspect/data/paths.h"
#include "inspect/data/search.h"

namespace cuwhy::data {
namespace {

using enum FileResult::Outcome;

// More different values than this, none of them a class, are an image's and no mask's.
constexpr u64 kValuesOfNoise = 64;
constexpr u64 kValuesOfScan = 1000;

// Whether it is a photograph or a CT scan, which may lie among the masks.
bool looks_like_image(const Mask& mask, const Census& census, const Texture& texture, const Rules& rules) {
  const u64 strangers = std::ranges::count_if(census.tallies, [&](const Tally& tally) {
    return mask.element == Element::Colour || rules.fit_of(tally.value) != Fit::Class;
  });
  if (strangers > kValuesOfNoise && !texture.is_flat()) return true;
  const auto is_large = [](const Tally& tally) { return std::abs(tally.value) > 2 * kVoid; };
  return mask.element != Element::Colour && (strangers > kValuesOfScan || census.others > 0) &&
         std::ranges::any_of(census.tallies, is_large);
}

bool is_smeared(const FileResult& result, const Census& census, const Texture& texture) {
  // A thin line of one value between two regions is a border that was drawn on purpose.
  const bool blurred = texture.is_smeared() && census.tallies.size() > 3;
  if (result.bad.empty()) return blurred && !result.lossy;
  const auto is_fraction = [](const BadValue& bad) {
    return std::isfinite(bad.value) && !is_whole(bad.value);
  };
  return result.bad_values > 1 && (blurred || result.lossy || std::ranges::any_of(result.bad, is_fraction));
}

Result<Census> examine_mask(const LabelFile& file, const Rules& rules, Workspace& workspace,
                            FileResult& result) {
  const Result<Mask> mask = load_mask(file.path, rules, workspace);
  if (!mask) return mask.error();
  Census census = take_census(*mask);
  result.bad_elements = census.others;
  for (const Tally& tally : census.tallies) {
    if (!is_bad(*mask, tally.value, rules)) continue;
    ++result.bad_values;
    result.bad_elements += tally.count;
    if (result.bad.size() < kBadValuesKept)
      result.bad.push_back({tally.value, tally.count, tally.first, mask->index_of(tally.first)});
  }
  const u64 second_value = census.tallies.size() > 1 ? census.tallies[1].first : 0;
  const Texture texture = texture_of(*mask, result.bad.empty() ? second_value : result.bad[0].offset);
  if (!file.certain && looks_like_image(*mask, census, texture, rules)) result.outcome = NotLabels;
  result.colour = mask->element == Element::Colour;
  result.lossy = mask->lossy;
  result.channels = mask->channels;
  result.stretch = mask->stretch;
  result.smeared = !result.colour && is_smeared(result, census, texture);
  return census;
}

Result<std::string_view> load_text(const std::string& path, u64 limit, Workspace& workspace) {
  const Result<std::string_view> bytes = read_bytes(path, workspace.file, limit);
  return bytes ? as_text(*bytes, workspace.unpacked) : bytes;
}

Result<Census> examine_yolo(const LabelFile& file, const Rules& rules, Workspace& workspace,
                            FileResult& result) {
  const Result<std::string_view> text = load_text(file.path, kLargestText, workspace);
  if (!text) return text.error();
  if (text->find('\0') != std::string_view::npos) return Error{"it is not a text file"};
  YoloFile yolo = read_yolo(*text);
  const bool plausible = yolo.plausible && !(yolo.classes.empty() && is_known_other_text(file.path));
  if (!file.certain && !plausible) result.outcome = NotLabels;
  result.malformed = std::move(yolo.malformed);
  result.unnormalised = std::move(yolo.unnormalised);

  Census census{.others = yolo.others};
  result.bad_elements = yolo.others;
  for (const YoloClass& each : yolo.classes) {
    census.tallies.push_back({each.label, each.objects});
    if (rules.fit_of(each.label) != Fit::Bad) continue;
    ++result.bad_values;
    result.bad_elements += each.objects;
    const Location place{
        .file = file.path, .line = each.line, .column = each.column, .end_column = each.end_column};
    if (result.bad.size() < kBadValuesKept) result.bad.push_back({each.label, each.objects, 0, {}, place});
  }
  return census;
}

Result<Census> examine_coco(const LabelFile& file, Workspace& workspace, FileResult& result) {
  const Result<std::string_view> text = load_text(file.path, kLargestData, workspace);
  if (!text) return text.error();
  const auto mentions = [&](std::string_view key) { return text->find(key) != std::string_view::npos; };
  Result<CocoFile> coco = CocoFile{};
  if (file.certain || text->empty() || mentions("\"images\"") || mentions("\"annotations\""))
    coco = read_coco(*text);
  if (!coco) return coco.error();
  if (!coco->is_coco) {
    if (file.certain) return Error{"it is JSON, but has no COCO annotations with a `category_id`"};
    result.outcome = NotLabels;
    return Census{};
  }
  result.coco = std::make_unique<CocoResult>(CocoResult{std::move(*coco)});
  std::map<u64, const CocoId*> by_offset;
  for (const auto& [id, use] : result.coco->file.uses) by_offset[use.offset] = &id;
  u64 counted_to = 0;
  i64 line = 1;
  for (const auto& [offset, id] : by_offset) {
    line += std::ranges::count(text->substr(counted_to, offset - counted_to), '\n');
    counted_to = offset;
    result.coco->lines[*id] = static_cast<int>(line);
  }
  return Census{};
}

Result<Census> examine(const LabelSet& set, const LabelFile& file, Workspace& workspace, FileResult& result) {
  try {
    if (set.format == Format::Coco) return examine_coco(file, workspace, result);
    return (set.format == Format::Mask ? examine_mask : examine_yolo)(file, set.rules, workspace, result);
  } catch (const std::bad_alloc&) {
    return Error{"there is not enough memory to read it"};
  }
}

void scan_some(const LabelSet& set, const std::vector<size_t>& chosen, bool certain, Scan& scan,
               const std::function<void()>& progress) {
  std::atomic<size_t> next = 0;
  std::mutex mutex;
  run_on_workers(std::min<size_t>(worker_count(), chosen.size()), [&] {
    Workspace workspace;
    for (size_t turn = 0; (turn = next++) < chosen.size();) {
      const LabelFile& file = set.files[chosen[turn]];
      FileResult& result = scan.files[chosen[turn]] = {.path = file.path};
      const Result<Census> census = examine(set, {file.path, certain || file.certain}, workspace, result);
      if (!census) result = {.path = file.path, .outcome = Unreadable, .reason = census.error().message};
      if (result.outcome == NotLabels) result = {.path = file.path, .outcome = NotLabels};
      const std::lock_guard lock(mutex);
      progress();
      if (result.outcome != Read) continue;
      Totals& totals = result.colour ? scan.colours : scan.labels;
      totals.others += census->others;
      for (const Tally& tally : census->tallies) totals.add(tally.value, tally.count);
    }
  });
}

bool is_other_text(const LabelSet& set, const FileResult& file) {
  return set.format == Format::Yolo && file.outcome == NotLabels && is_known_other_text(file.path);
}

// What did not look like labels, in a folder that otherwise holds labels, is a broken one of them.
std::vector<size_t> strays_among_labels(const LabelSet& set, const Scan& scan) {
  std::map<std::string, std::pair<u64, u64>> folders;  // Labels, and others.
  for (const FileResult& file : scan.files) {
    if (is_other_text(set, file)) continue;
    auto& [labels, others] = folders[folder_of(file.path)];
    ++(file.outcome == NotLabels ? others : labels);
  }
  std::vector<size_t> strays;
  for (size_t index = 0; index < scan.files.size() && set.format != Format::Coco; ++index) {
    const auto [labels, others] = folders[folder_of(scan.files[index].path)];
    // Images and their masks can share a folder.
    const bool outnumbered = labels >= (set.format == Format::Mask ? 3 * others : others);
    if (scan.files[index].outcome == NotLabels && outnumbered && !is_other_text(set, scan.files[index]))
      strays.push_back(index);
  }
  return strays;
}

}  // namespace

void Totals::add(Label value, u64 count) {
  Entry& entry = (is_small_whole(value) ? values : odd_values)[value];
  entry.count += count;
  ++entry.files;
  if (odd_values.size() <= kMostOddValues) return;
  // Dropping the highest gives the same result in whatever order the files come.
  others += odd_values.rbegin()->second.count;
  odd_values.erase(std::prev(odd_values.end()));
}

Result<Mask> load_mask(const std::string& path, const Rules& rules, Workspace& workspace) {
  const Result<std::string_view> bytes = read_bytes(path, workspace.file);
  if (!bytes) return bytes.error();
  Result<Mask> mask = read_mask(*bytes, workspace);
  if (mask) mask->through_palette = rules.loader == Loader::Ultralytics && mask->has_grey_palette();
  return mask;
}

bool is_bad(const Mask& mask, Label value, const Rules& rules) {
  constexpr u32 kGreyStep = 0x010101;
  return mask.element == Element::Colour ? static_cast<u32>(value) % kGreyStep != 0
                                         : rules.fit_of(value) == Fit::Bad;
}

Scan scan_files(const LabelSet& set, const std::function<void()>& progress) {
  Scan scan;
  scan.files.resize(set.files.size());
  std::vector<size_t> all(set.files.size());
  for (size_t index = 0; index < all.size(); ++index) all[index] = index;
  scan_some(set, all, false, scan, progress);
  scan_some(set, strays_among_labels(set, scan), true, scan, [] {});
  return scan;
}

}  // namespace cuwhy::data
