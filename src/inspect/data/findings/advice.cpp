#include <algorithm>
#include <set>

#include "core/support/strings.h"
#include "inspect/data/findings/findings.h"
#include "report/wording/label_advice.h"
#include "report/words.h"

namespace cuwhy::data {
namespace {

// What PyTorch's losses ignore unless they are told otherwise.
constexpr i64 kNeverALabel = -100;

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
};

std::optional<Advice> stretched(const Clues& clues) {
  const u8 stretch = clues.first_file.stretch;
  if (stretch == 1) return std::nullopt;
  return Advice{
      fmt::format("the PNG has fewer than 8 bits of grey, and PIL multiplies its values by {}", stretch),
      "save masks with 8 bits, or with a palette"};
}

std::optional<Advice> from_values(const Clues& clues) {
  const Rules& rules = clues.set.rules;
  const auto advice = wording::advice_for({.classes = clues.classes,
                                           .ignored = rules.ignore.value_or(kNeverALabel),
                                           .values = clues.values,
                                           .bad = clues.bad_labels,
                                           .is_mask = clues.set.format == Format::Mask,
                                           .is_complete = !rules.reduce_zero_label});
  if (!advice || (advice->to_ignore && clues.set.format != Format::Mask)) return std::nullopt;
  const bool needs_option = advice->to_ignore && rules.loader == Loader::Unknown;
  return Advice{
      advice->observation,
      advice->help + (needs_option ? fmt::format(", and check with `--ignore {}`", *advice->to_ignore) : "")};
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
  const auto is_divided = [&](const auto& entry) { return is_divided_label(entry.first, rules); };
  if (set.format == Format::Mask && !scan.labels.odd_values.empty() &&
      std::ranges::all_of(scan.labels.odd_values, is_divided)) {
    finding.notes.emplace_back("the fractions are labels divided by 255, as `ToTensor` does to an image");
    finding.help = {"multiply them by 255 and round; convert masks without scaling"};
    return;
  }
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
  for (const auto guess : {stretched, from_values, cityscapes_ids, grey_levels}) {
    if (const std::optional<Advice> advice = guess(clues)) {
      finding.notes.push_back(advice->note);
      finding.help.push_back(advice->help);
      return;
    }
  }
  if (!clues.bad_labels.empty() && *clues.bad_labels.rbegin() < 0) {
    finding.help = {"no class is negative; give each of these its class, or leave it out"};
    return;
  }
  finding.help = {
      rules.ignore
          ? fmt::format("turn each of these into a class, or into {}; or give the model more classes",
                        *rules.ignore)
          : "turn each of these into a class, or give the model more classes"};
}

}  // namespace cuwhy::data
