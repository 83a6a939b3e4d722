#include <algorithm>
#include <set>

#include "core/support/strings.h"
#include "inspect/data/findings/findings.h"
#include "report/words.h"

namespace cuwhy::data {
namespace {

struct Advice {
  std::string note;
  std::string help;
};

// What the guesses go by.
struct Clues {
  const LabelSet& set;
  const Scan& scan;
  i64 classes;
  const FileResult& first_file;
  std::set<i64> values;      // In the files, but for those that are ignored.
  std::set<i64> bad_labels;  // After the loader, and not from colours or smears.

  bool only_bad(i64 label) const { return bad_labels == std::set{label}; }
};

std::optional<Advice> stretched(const Clues& clues) {
  const u8 stretch = clues.first_file.stretch;
  if (stretch == 1) return std::nullopt;
  return Advice{
      fmt::format("the PNG has fewer than 8 bits of grey, and PIL multiplies its values by {}", stretch),
      "save masks with 8 bits, or with a palette"};
}

std::optional<Advice> black_and_white(const Clues& clues) {
  if (clues.set.format != Format::Mask || !is_black_and_white(clues.scan)) return std::nullopt;
  return Advice{"the masks hold only 0 and 255, so they are black and white",
                "turn 255 into 1, with `mask = (mask > 0).astype(np.uint8)`"};
}

std::optional<Advice> void_value(const Clues& clues) {
  for (const i64 value : {255, -1, -100, 65535}) {
    if (!clues.only_bad(value) || value == clues.classes || clues.set.format != Format::Mask) continue;
    return Advice{fmt::format("{} usually marks pixels to leave out", value),
                  clues.set.rules.loader == Loader::Unknown
                      ? fmt::format("give the loss `ignore_index={0}`, and check with `--ignore {0}`", value)
                      : fmt::format("make it the value that is ignored, or set `ignore_index={}`", value)};
  }
  if (!clues.only_bad(kVoid - 1) || clues.classes == kVoid - 1) return std::nullopt;
  return Advice{"254 is what is left of 255 when 1 is subtracted from a whole mask",
                "shift only the real labels"};
}

std::optional<Advice> one_too_many(const Clues& clues) {
  if (!clues.only_bad(clues.classes)) return std::nullopt;
  const bool masks = clues.set.format == Format::Mask;
  if (!clues.values.contains(0) && !clues.set.rules.reduce_zero_label) {
    return Advice{
        fmt::format("0 never appears and {} does, so the labels seem to count from 1", clues.classes),
        masks ? "subtract 1 from each label, as `reduce_zero_label=True` does"
              : "subtract 1 from each class"};
  }
  if (!masks && clues.classes > 1) return std::nullopt;
  return Advice{
      fmt::format("the only bad label is {}, so one class, such as the background, seems not to be counted",
                  clues.classes),
      fmt::format(
          "give the model {} classes{}", clues.classes + 1,
          masks && clues.classes == 1 ? "; for one output and a sigmoid, check with `--classes 2`" : "")};
}

std::optional<Advice> cityscapes_ids(const Clues& clues) {
  if (lower_case(clues.first_file.path).find("_labelids") == std::string::npos) return std::nullopt;
  return Advice{"Cityscapes' `labelIds` files number all 34 of its labels",
                "train on `labelTrainIds` files, which cityscapesscripts makes from them"};
}

std::optional<Advice> grey_levels(const Clues& clues) {
  const i64 count = std::ssize(clues.values);
  const i64 bad = std::ranges::count_if(clues.values,
                                        [&](i64 value) { return clues.set.rules.fit_of(value) == Fit::Bad; });
  if (count > clues.classes || 2 * bad < count) return std::nullopt;
  std::vector<std::string> texts;
  for (const i64 value : clues.values) texts.push_back(std::to_string(value));
  return Advice{
      fmt::format("the files use only {}, which seem to be {} and not class numbers", report::listed(texts),
                  clues.set.format == Format::Mask ? "grey levels or ids" : "ids"),
      fmt::format("map them to 0 to {}", clues.classes - 1)};
}

}  // namespace

bool is_black_and_white(const Scan& scan) {
  const auto& values = scan.labels.values;
  return values.size() == 2 && values.contains(0) && values.contains(kVoid) && scan.labels.odd_values.empty();
}

void add_advice(const LabelSet& set, const Scan& scan, Finding& finding) {
  const Rules& rules = set.rules;
  if (!rules.classes || !scan.labels.odd_values.empty()) {
    finding.help = {"a label must be a class's number; see how these files were written"};
    return;
  }
  const std::string& path = finding.causes.front().evidence.front().files.front();
  Clues clues{set, scan, *rules.classes, *std::ranges::find(scan.files, path, &FileResult::path)};
  for (const auto& entry : scan.labels.values) {
    if (rules.fit_of(entry.first) != Fit::Ignored) clues.values.insert(static_cast<i64>(entry.first));
  }
  for (const FileResult& file : scan.files) {
    for (const BadValue& bad : file.bad) {
      if (!file.colour && !file.smeared) clues.bad_labels.insert(static_cast<i64>(rules.label_of(bad.value)));
    }
  }
  for (const auto guess :
       {stretched, black_and_white, void_value, one_too_many, cityscapes_ids, grey_levels}) {
    if (const std::optional<Advice> advice = guess(clues)) {
      finding.notes.push_back(advice->note);
      finding.help.push_back(advice->help);
      return;
    }
  }
  finding.help = {
      rules.ignore
          ? fmt::format("turn each of these into a class, or into {}; or give the model more classes",
                        *rules.ignore)
          : "turn each of these into a class, or give the model more classes"};
}

}  // namespace cuwhy::data
