#include <set>

#include "core/support/strings.h"
#include "inspect/data/examine.h"
#include "inspect/data/files.h"
#include "inspect/data/names.h"
#include "inspect/data/search.h"
#include "report/encoding.h"
#include "report/pattern.h"

namespace cuwhy::data {
namespace {

using enum FileResult::Outcome;

// A NUL follows the text.
Result<std::string_view> load_text(const std::string& path, u64 limit, Workspace& workspace) {
  const Result<std::string_view> bytes = read_bytes(path, workspace.file, limit);
  if (!bytes) return bytes.error();
  return report::as_utf8(*bytes, workspace.text);
}

// A matrix, a label for each point, or lines of `image.jpg 3`. A list of the samples' numbers repeats none.
bool lists_numbers(std::string_view text) {
  constexpr size_t kLinesRead = 4096;
  static const report::Pattern numbered(R"((?:^|[\s,;])[-+]?\d+(?:\.\d*(?:e[-+]\d+)?)?$)");
  std::set<std::string_view> different;
  size_t lines = 0;
  size_t with_number = 0;
  bool has_columns = false;
  while (!text.empty() && lines < kLinesRead) {
    const std::string_view line = trimmed(take_line(text));
    if (line.empty()) continue;
    ++lines;
    if (!numbered.is_in(line)) continue;
    ++with_number;
    different.insert(line);
    has_columns |= line.find_first_of(" \t,;") != std::string_view::npos;
  }
  return 2 * with_number > lines && (has_columns || different.size() < with_number);
}

bool has_label_key(std::string_view json) {
  static const report::Pattern key(
      R"re((?i)"(?:\w+_)?(?:labels?|class(?:es)?|category|targets?|tags|annotations?)(?:_?(?:ids?|idx|index|title))?"\s*:)re");
  return key.is_in(json);
}

}  // namespace

Result<Census> examine_yolo(const LabelFile& file, const Rules& rules, Workspace& workspace,
                            FileResult& result) {
  const Result<std::string_view> bytes = read_bytes(file.path, workspace.file, kLargestText);
  if (!bytes) return bytes.error();
  const bool has_mark =
      bytes->starts_with("\xef\xbb\xbf") || bytes->starts_with("\xff\xfe") || bytes->starts_with("\xfe\xff");
  const std::string_view text = report::as_utf8(*bytes, workspace.text);
  if (text.find('\0') != std::string_view::npos) return Error{"it is not a text file"};
  YoloFile yolo = read_yolo(text, rules.keypoints);
  const bool plausible = yolo.plausible && !(yolo.classes.empty() && is_known_other_text(file.path));
  if (!file.certain && !plausible) {
    result.outcome = NotLabels;
    if (!cannot_hold_labels(file.path) && lists_numbers(text))
      result.set_aside(Doubtful, "it is not YOLO text, but its numbers may be labels", kScanHelp);
  }
  result.has_byte_order_mark = has_mark;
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
    const bool is_coco_captions = mentions("\"images\"") && mentions("\"caption\"");
    const bool is_own_report = mentions("\"schema\"") && mentions("\"verdict\"");
    if (!is_coco_captions && !is_own_report && !cannot_hold_labels(file.path) &&
        (is_named_as_labels(file.path) || has_label_key(*text)))
      result.set_aside(Doubtful, "it is not COCO JSON, but may hold labels", kScanHelp);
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

}  // namespace cuwhy::data
