#include "inspect/data/check.h"

#include <algorithm>
#include <set>

#include "inspect/data/findings/findings.h"
#include "inspect/data/names.h"
#include "inspect/data/picture.h"
#include "inspect/data/search.h"
#include "report/words.h"

namespace cuwhy::data {
namespace {

using enum FileResult::Outcome;

constexpr size_t kPicturesOfSet = 12;

void add_pictures(const LabelSet& set, const Scan& scan, report::LabelSummary& summary) {
  // Each kind of fault gets its turn.
  std::map<std::pair<bool, bool>, size_t> seen;
  std::vector<std::pair<size_t, const FileResult*>> files;
  for (const FileResult& file : scan.files) {
    if (!file.bad.empty()) files.emplace_back(seen[{file.colour, file.smeared}]++, &file);
  }
  std::ranges::sort(files);
  files.resize(std::min(files.size(), kPicturesOfSet));
  for (const auto& [turn, file] : files) {
    if (auto picture = draw_mask(*file, set.rules)) {
      picture->caption = bad_values_text(set, *file);
      summary.pictures.push_back(std::move(*picture));
    }
  }
}

report::LabelSummary summary_of(const LabelSet& set, const Scan& scan) {
  const Rules& rules = set.rules;
  report::LabelSummary summary{
      .name = set.name,
      .format = std::string(kFormatNames.at(static_cast<size_t>(set.format))),
      .unit = std::string(unit_of(set)),
      .files = static_cast<u64>(std::ranges::count(scan.files, Read, &FileResult::outcome)),
      .classes = rules.classes,
      .ignore = rules.ignore,
      .reduce_zero_label = rules.reduce_zero_label,
      .others = scan.labels.others};
  auto values = scan.labels.values;
  values.insert(scan.labels.odd_values.begin(), scan.labels.odd_values.end());
  for (const auto& [value, entry] : values) {
    const Label label = rules.label_of(value);
    const Fit fit = rules.fit_of(value);
    summary.histogram.push_back({label_text(value), label_text(label),
                                 fit == Fit::Class ? rules.name_of(label) : "", fit, entry.count,
                                 entry.files});
  }
  return summary;
}

void judge(const LabelSet& set, const Scan& scan, bool draws_pictures, report::Report& report) {
  std::vector<report::LabelSummary>& summaries = report.inspection->labels;
  if (set.format == Format::Coco) {
    for (const FileResult& file : scan.files) {
      if (file.coco) summaries.push_back(judge_coco(set, file, report.findings));
    }
    return;
  }
  report::LabelSummary summary = summary_of(set, scan);
  if (summary.files == 0) return;
  judge_files(set, scan, report.findings);
  judge_distribution(set, scan, report.findings);
  if (draws_pictures && set.format == Format::Mask) add_pictures(set, scan, summary);
  if (!set.rules.classes) {
    report.unchecked.push_back({.name = "the range of the labels",
                                .reason = "the number of classes is not known",
                                .help = "pass `--classes N`, where N is the number of the model's outputs"});
  }
  summaries.push_back(std::move(summary));
}

std::string files_read_text(const std::vector<report::LabelSummary>& summaries) {
  std::vector<std::string> parts;
  for (const std::string_view format : kFormatNames) {
    u64 files = 0;
    for (const report::LabelSummary& summary : summaries)
      files += summary.format == format ? summary.files : 0;
    if (files > 0) parts.push_back(report::files_text(files, format));
  }
  return "in " + (parts.empty() ? "0 label files" : report::listed(parts));
}

Finding left_out_note(std::vector<std::string> paths) {
  std::ranges::sort(paths);
  Finding note =
      bad_label(Severity::Note, fmt::format("left out as images or other files that are not labels: {}",
                                            report::listed(std::move(paths), 3)));
  note.help = {"a file that is named on the command line is always checked"};
  return note;
}

template <class T, class Key>
void drop_repeats(std::vector<T>& items, Key key) {
  std::set<std::string> seen;
  std::erase_if(items, [&](const T& item) { return !seen.insert(key(item)).second; });
}

}  // namespace

Result<report::Report> check_labels(const Request& request, bool draws_pictures, const Progress& progress) {
  Result<Plan> plan = make_plan(request);
  if (!plan) return plan.error();
  report::Report report{.inspection = report::Inspection{.command = "data"},
                        .unchecked = std::move(plan->unchecked)};
  u64 total = 0;
  u64 done = 0;
  for (const LabelSet& set : plan->sets) total += set.files.size();
  for (const LabelSet& set : plan->sets) {
    const Scan scan = scan_files(set, [&] { progress(++done, total); });
    for (const FileResult& file : scan.files) {
      if (file.outcome == Unreadable || file.outcome == Doubtful)
        report.unchecked.push_back({.name = file.name(), .reason = file.reason, .help = file.help});
      if (file.outcome == NotLabels && !(set.format == Format::Yolo && is_known_other_text(file.path)))
        plan->left_out.push_back(file.name());
    }
    judge(set, scan, draws_pictures, report);
  }
  if (report.inspection->labels.empty() && report.unchecked.empty()) {
    report.unchecked.push_back(
        {.name = request.paths.empty() ? request.config : report::listed(request.paths),
         .reason = "no label files were found",
         .help = kScanHelp});
  }
  report.findings.insert(report.findings.end(), plan->findings.begin(), plan->findings.end());
  if (!plan->left_out.empty()) report.findings.push_back(left_out_note(std::move(plan->left_out)));
  drop_repeats(report.findings, [](const Finding& finding) {
    return finding.message + (finding.quote.empty() ? "" : finding.quote.front());
  });
  drop_repeats(report.unchecked, [](const Unchecked& work) { return identity_of(work); });
  std::ranges::stable_sort(report.findings, {}, &Finding::severity);
  report.inspection->summary = files_read_text(report.inspection->labels);
  return report;
}

}  // namespace cuwhy::data
