#include <algorithm>

#include "inspect/data/findings/findings.h"
#include "report/words.h"

namespace cuwhy::data {
namespace {

Finding objects_ignored(const LabelSet& set) {
  Finding finding = bad_label(
      Severity::Error,
      fmt::format("the masks in {} hold only 0 and 255, and 255 is ignored, so no object is ever learnt",
                  set.name),
      set.classes_place);
  finding.help = {"turn 255 into 1, with `mask = (mask > 0).astype(np.uint8)`"};
  if (set.rules.reduce_zero_label)
    finding.help.emplace_back("set `reduce_zero_label=False`, which drops the 0 too");
  return finding;
}

// The option is right where 0 means "unlabelled" and the classes are 1 to N.
std::optional<Finding> zero_dropped(const LabelSet& set, const Scan& scan) {
  const Rules& rules = set.rules;
  const auto& values = scan.labels.values;
  if (!rules.reduce_zero_label || rules.zero_is_unlabelled || !rules.classes || !values.contains(0))
    return {};
  const bool last_is_missing = !values.contains(*rules.classes) && rules.mapping.empty();
  // A set for validation is often too small to hold every class.
  if (!set.trains || (!last_is_missing && !values.contains(kVoid))) return {};
  Finding finding = bad_label(
      Severity::Warning,
      fmt::format(
          "class {} is dropped: `reduce_zero_label` turns it into 255 and lowers every other label by 1",
          named("0", last_is_missing ? rules.name_of(0) : "")),
      set.reduce_place);
  const Totals::Entry& zeros = values.at(0);
  finding.notes = {fmt::format("0 is the value of {} in {} of {}", amount(zeros.count, "pixel"),
                               amount(zeros.files, "mask"), set.name)};
  if (last_is_missing) {
    finding.notes.push_back(
        fmt::format("no mask holds {}, so class {} is never trained", *rules.classes,
                    named(std::to_string(*rules.classes - 1), rules.name_of(*rules.classes - 1))));
  }
  if (values.contains(kVoid)) finding.notes.emplace_back("the masks already mark unlabelled pixels with 255");
  finding.help = {
      "if 0 is a real class, set `reduce_zero_label=False`; the option is for masks whose 0 means "
      "unlabelled"};
  return finding;
}

}  // namespace

Finding nothing_labelled(const std::string& where, const LabelSet& set) {
  return bad_label(Severity::Warning, fmt::format("there is not one {} in {}", unit_of(set), where));
}

Finding never_appears(const std::string& where, const std::vector<std::string>& missing) {
  const bool one = missing.size() == 1;
  Finding finding =
      bad_label(Severity::Warning, fmt::format("class{} {} never appear{} in {}", one ? "" : "es",
                                               report::listed(missing), one ? "s" : "", where));
  finding.help = {
      "the model cannot learn a class that it never sees; check the number of classes, and their numbering"};
  return finding;
}

void judge_distribution(const LabelSet& set, const Scan& scan, std::vector<Finding>& findings) {
  const Rules& rules = set.rules;
  const auto is_faulty = [](const FileResult& file) { return !file.bad.empty() || file.malformed.line > 0; };
  const bool has_faults = std::ranges::any_of(scan.files, is_faulty);
  if (scan.labels.values.empty() && set.trains && !has_faults)
    findings.push_back(nothing_labelled(set.name, set));
  if (!rules.classes || scan.labels.values.empty()) return;
  if (set.format == Format::Mask && is_black_and_white(scan) && rules.fit_of(kVoid) == Fit::Ignored)
    return findings.push_back(objects_ignored(set));
  std::vector<bool> seen(*rules.classes);
  if (auto dropped = zero_dropped(set, scan)) {
    findings.push_back(std::move(*dropped));
    seen.back() = true;
  }
  // Where labels are bad, the missing classes are an effect of that; and a single file need not hold all.
  if (!set.trains || set.files.size() == 1 || has_faults) return;
  for (const auto& entry : scan.labels.values) {
    if (rules.fit_of(entry.first) == Fit::Class)
      seen[static_cast<size_t>(rules.label_of(entry.first))] = true;
  }
  std::vector<std::string> missing;
  for (i64 label = 0; label < *rules.classes; ++label) {
    if (!seen[label] && label != rules.ignore)
      missing.push_back(named(std::to_string(label), rules.name_of(label)));
  }
  if (missing.empty()) return;
  findings.push_back(never_appears(set.name, missing));
  findings.back().location = set.classes_place;
}

}  // namespace cuwhy::data
