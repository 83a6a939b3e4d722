#include <fmt/format.h>

#include <algorithm>

#include "inspect/data/findings/findings.h"
#include "report/words.h"

namespace cuwhy::data {
namespace {

using Files = std::vector<const FileResult*>;

constexpr size_t kValuesShown = 3;

template <class Test>
Files files_where(const Scan& scan, Test test) {
  Files files;
  for (const FileResult& file : scan.files) {
    if (file.outcome == FileResult::Outcome::Read && test(file)) files.push_back(&file);
  }
  return files;
}

// "3 of 40 masks in train hold", "1 mask holds".
std::string subject(const LabelSet& set, const Scan& scan, const Files& files, std::string_view one,
                    std::string_view many) {
  const size_t all = files_where(scan, [](const FileResult&) { return true; }).size();
  const std::string total = report::files_text(all, kFormatNames.at(static_cast<size_t>(set.format)));
  const std::string_view verb = files.size() == 1 ? one : many;
  if (all == 1) return fmt::format("{} {}", files[0]->name(), verb);
  const std::string part = files.size() == all ? "all" : report::grouped(files.size()) + " of";
  return fmt::format("{} {} in {} {}", part, total, set.name, verb);
}

std::string value_text(const FileResult& file, const BadValue& bad) {
  return file.colour ? colour_text(bad.value) : label_text(bad.value);
}

// "7 at [2, 3]". A scalar has no position.
std::string placed_value_text(const FileResult& file, const BadValue& bad) {
  std::string value = value_text(file, bad);
  if (bad.place.line > 0) return fmt::format("{} at line {}", value, bad.place.line);
  if (bad.index.empty()) return value;
  return fmt::format("{} at [{}]", value, fmt::join(bad.index, ", "));
}

// ", which `reduce_zero_label` turns into 32", or nothing if the loader leaves it.
std::string change_text(const Rules& rules, Label value) {
  const Label label = rules.label_of(value);
  if (!is_whole(value) || label == value) return {};
  const bool cut = rules.is_mmseg() && (value < 0 || value > kVoid);
  const char* agent = rules.reduce_zero_label && rules.mapping.empty() ? "`reduce_zero_label`" : "the loader";
  return fmt::format(", which {} turns into {}", cut ? "the loader's cast to a byte" : agent,
                     label_text(label));
}

Finding with_bad_values(const LabelSet& set, const Files& files, std::string message) {
  const FileResult& first = *files.front();
  const BadValue& bad = first.bad.front();
  Finding finding = bad_label(Severity::Error, std::move(message), set.classes_place);
  if (first.colour) finding.location.reset();
  if (bad.place.line > 0) finding.location = bad.place;
  Cause cause{.id = CauseId::LabelOutOfRange, .confidence = Confidence::Proved};
  cause.message = fmt::format("{} holds {}", first.name(), placed_value_text(first, bad));
  if (first.colour) {
    cause.message += ", but a label is one number";
  } else {
    cause.message += change_text(set.rules, bad.value);
    if (set.rules.fit_of_label(set.rules.label_of(bad.value)) == Fit::Bad)
      cause.message += ", but " + set.rules.valid_labels_text();
  }
  for (const FileResult* file : files) {
    finding.quote.push_back(fmt::format("{}: {}", file->name(), bad_values_text(set, *file)));
    for (const BadValue& each : file->bad) {
      cause.evidence.push_back({.tensor = file->array,
                                .index = each.index,
                                .value = value_text(*file, each),
                                .files = {file->path}});
      if (each.place.line > 0) cause.evidence.back().origin = each.place;
    }
  }
  finding.causes.push_back(std::move(cause));
  return finding;
}

Finding with_files(Severity severity, const Files& files, std::string message, std::string help) {
  Finding finding = bad_label(severity, std::move(message));
  for (const FileResult* file : files) finding.quote.push_back(file->name());
  finding.help = {std::move(help)};
  return finding;
}

Finding out_of_range(const LabelSet& set, const Scan& scan, const Files& files) {
  const std::string what = set.rules.classes ? "outside the " + report::classes_text(*set.rules.classes)
                                             : std::string("that are not whole numbers");
  Finding finding = with_bad_values(
      set, files, fmt::format("{} labels {}", subject(set, scan, files, "holds", "hold"), what));
  add_advice(set, scan, finding);
  return finding;
}

Finding in_colour(const LabelSet& set, const Scan& scan, const Files& files) {
  Finding finding =
      with_bad_values(set, files, subject(set, scan, files, "holds", "hold") + " colours, not labels");
  std::vector<std::pair<u64, Label>> colours;
  for (const auto* part : {&scan.colours.values, &scan.colours.odd_values}) {
    for (const auto& [colour, entry] : *part) colours.emplace_back(entry.count, colour);
  }
  std::ranges::sort(colours, std::greater{});
  std::vector<std::string> texts;
  for (const auto& colour : colours) texts.push_back(colour_text(colour.second));
  finding.notes = {scan.colours.others > 0 ? "there are hundreds of colours, as after JPEG or a smooth resize"
                                           : "the colours, commonest first, are " + report::listed(texts)};
  finding.help = {
      "map each colour to its class number, and save that as a grey or palette PNG; `convert(\"L\")` "
      "gives brightness, not classes"};
  return finding;
}

constexpr const char* kResizeHelp =
    "resize and rotate masks with nearest-neighbour sampling, and make these again from the originals";

std::string lossy_help(std::string_view format) {
  return fmt::format(
      "save masks as PNG, and make these again from the originals; converting the {} files keeps the damage",
      format);
}

Finding smeared(const LabelSet& set, const Scan& scan, const Files& files) {
  const std::string_view lossy = files.front()->lossy;
  Finding finding = with_bad_values(
      set, files,
      fmt::format("{} values that were smeared by {}", subject(set, scan, files, "holds", "hold"),
                  lossy.empty() ? "interpolation" : lossy));
  if (lossy.empty())
    finding.notes = {
        "the bad values lie between their neighbours', as after a smooth resize or a save as JPEG"};
  finding.help = {lossy.empty() ? kResizeHelp : lossy_help(lossy)};
  return finding;
}

Finding blurred(const LabelSet& set, const Scan& scan, const Files& files) {
  Finding finding =
      with_files(Severity::Warning, files,
                 subject(set, scan, files, "seems", "seem") + " smeared by interpolation", kResizeHelp);
  finding.notes = {"most borders between two labels have a thin line of the labels in between"};
  return finding;
}

Finding saved_with_loss(const LabelSet& set, const Scan& scan, const Files& files) {
  return with_files(Severity::Warning, files,
                    fmt::format("{} saved as {}, which changes labels near borders",
                                subject(set, scan, files, "is", "are"), files.front()->lossy),
                    lossy_help(files.front()->lossy));
}

Finding quantised(const LabelSet& set, const Scan& scan, const Files& files) {
  return with_files(Severity::Warning, files,
                    subject(set, scan, files, "is", "are") +
                        " stored with a scale, so a label such as 1 may be read as 0.99998",
                    "round the labels before casting them, or save them from an array of integers");
}

Finding with_channels(const LabelSet& set, const Scan& scan, const Files& files) {
  return with_files(
      set.rules.is_mmseg() ? Severity::Error : Severity::Warning, files,
      fmt::format("{} {} channels, but a loss takes one label for a pixel",
                  subject(set, scan, files, "has", "have"), files.front()->channels),
      files.front()->in_alpha
          ? "only the alpha channel varies, so it was checked; keep that one, with `mask[..., -1]`"
          : "the first channel was checked; keep only that one, with `mask[..., 0]`");
}

Finding with_flaws(Severity severity, const Files& files, YoloFlaw FileResult::*flaw, std::string message) {
  Finding finding = bad_label(severity, std::move(message), Location{files[0]->path, (files[0]->*flaw).line});
  for (const FileResult* file : files)
    finding.quote.push_back(fmt::format("{}:{}: {}", file->path, (file->*flaw).line, (file->*flaw).message));
  return finding;
}

Finding malformed(const LabelSet& set, const Scan& scan, const Files& files) {
  Finding finding = with_flaws(Severity::Error, files, &FileResult::malformed,
                               subject(set, scan, files, "has", "have") + " lines that are not objects");
  finding.help = {
      "a line is the class's number, then `x y width height` or a polygon's points; Ultralytics leaves out "
      "an image with any other"};
  return finding;
}

Finding unnormalised(const LabelSet& set, const Scan& scan, const Files& files) {
  Finding finding = with_flaws(Severity::Warning, files, &FileResult::unnormalised,
                               subject(set, scan, files, "has", "have") + " coordinates outside 0 to 1");
  finding.help = {"divide them by the image's width and height; Ultralytics leaves such an image out"};
  return finding;
}

Finding with_byte_order_mark(const LabelSet& set, const Scan& scan, const Files& files) {
  return with_files(
      Severity::Warning, files, subject(set, scan, files, "starts", "start") + " with a byte order mark",
      "save them as UTF-8 without one; Ultralytics cannot read such a file, and leaves its image out");
}

struct Kind {
  bool (*shows_in)(const FileResult&);
  Finding (*describe)(const LabelSet&, const Scan&, const Files&);
};

constexpr Kind kKinds[] = {
    {[](const FileResult& file) { return !file.bad.empty() && !file.colour && !file.smeared; }, out_of_range},
    {[](const FileResult& file) { return !file.bad.empty() && file.colour; }, in_colour},
    {[](const FileResult& file) { return !file.bad.empty() && file.smeared && !file.lossy.empty(); },
     smeared},
    {[](const FileResult& file) { return !file.bad.empty() && file.smeared && file.lossy.empty(); }, smeared},
    {[](const FileResult& file) { return file.bad.empty() && file.smeared; }, blurred},
    {[](const FileResult& file) { return !file.lossy.empty() && !file.smeared; }, saved_with_loss},
    {[](const FileResult& file) { return file.quantised && !file.smeared; }, quantised},
    {[](const FileResult& file) { return file.channels > 1 && !file.colour; }, with_channels},
    {[](const FileResult& file) { return file.malformed.line > 0; }, malformed},
    {[](const FileResult& file) { return file.unnormalised.line > 0; }, unnormalised},
    {[](const FileResult& file) { return file.has_byte_order_mark; }, with_byte_order_mark},
};

}  // namespace

std::string bad_values_text(const LabelSet& set, const FileResult& file) {
  std::vector<std::string> parts;
  for (size_t index = 0; index < std::min(file.bad.size(), kValuesShown); ++index) {
    const BadValue& bad = file.bad[index];
    parts.push_back(fmt::format("{} ({})", placed_value_text(file, bad), amount(bad.count, unit_of(set))));
  }
  if (file.bad_values > parts.size())
    parts.push_back(fmt::format("and more, {} in all", amount(file.bad_elements, unit_of(set))));
  return fmt::format("{}", fmt::join(parts, "; "));
}

void judge_files(const LabelSet& set, const Scan& scan, std::vector<Finding>& findings) {
  for (const Kind& kind : kKinds) {
    const Files files = files_where(scan, kind.shows_in);
    // Ultralytics reads any image as grey.
    const bool harmless = kind.describe == with_channels && set.rules.loader == Loader::Ultralytics;
    if (!files.empty() && !harmless) findings.push_back(kind.describe(set, scan, files));
  }
}

}  // namespace cuwhy::data
