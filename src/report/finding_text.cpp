#include "report/finding_text.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/support/files.h"
#include "core/support/text.h"
#include "report/user_line.h"
#include "report/words.h"

namespace cuwhy::report {
namespace {

constexpr size_t kCallersShown = 3;

Ink ink_of(Severity severity) {
  constexpr std::array kInks = {Ink::Red, Ink::Yellow, Ink::Cyan};
  return kInks.at(static_cast<size_t>(severity));
}

std::string label_of(const Finding& finding) {
  return fmt::format("{}[{}]", name_of(finding.severity), name_of(finding.code));
}

void append(std::string& text, std::string_view part, std::string_view separator = ", ") {
  if (!text.empty() && !part.empty()) text += separator;
  text += part;
}

// The file that the finding points at is spelled out once, at the top.
std::string nearby(const Finding& finding, Location place) {
  if (finding.location && place.file == finding.location->file)
    place.file.erase(0, place.file.rfind('/') + 1);
  return place_text(place);
}

bool blames_kernel_line(const Finding& finding) {
  return finding.location && finding.location == kernel_line(finding);
}

std::string caption_of(const Finding& finding) {
  if (finding.code == Code::BadLabel || finding.code == Code::Environment) return {};
  if (blames_kernel_line(finding)) return finding.access ? finding.access->kind + " here" : "here";
  if (finding.phase == "backward") return "in the backward pass";
  return finding.kernel.empty() ? "called here" : "launched here";
}

// "operator `aten::index`, rank 1"
std::string context_text(const Finding& finding) {
  std::string text;
  const bool named = finding.message.find(finding.operator_name) != std::string::npos;
  if (!named) text = fmt::format("operator `{}`", finding.operator_name);
  for (const Related& related : finding.related) {
    if (related.role != "forward" || !related.location) continue;
    append(text, fmt::format("the backward step of {}", place_text(*related.location)));
  }
  if (std::optional<Location> inner = library_line(finding.stack); inner && inner != finding.location) {
    constexpr std::string_view kPackages = "-packages/";
    if (const size_t at = inner->file.rfind(kPackages); at != std::string::npos)
      inner->file.erase(0, at + kPackages.size());
    append(text, fmt::format("`{}` at {}:{}", inner->function, inner->file, inner->line));
  }
  if (finding.rank) append(text, fmt::format("rank {}", *finding.rank));
  return text;
}

// The user's frames beyond the one that is shown as source.
std::string callers_text(const Finding& finding) {
  std::vector<Location> frames = user_frames(finding.stack, finding.kernel);
  const auto shown = std::ranges::find(frames, finding.location);
  if (shown != frames.end()) frames.erase(frames.begin(), shown + 1);
  std::string text;
  for (size_t index = 0; index < std::min(frames.size(), kCallersShown); ++index) {
    append(text, nearby(finding, frames[index]), ", from ");
  }
  if (text.empty()) return text;
  return (blames_kernel_line(finding) ? "launched at " : "called from ") + text;
}

std::string coordinates(const std::array<u32, 3>& axes) {
  return fmt::format("({},{},{})", axes[0], axes[1], axes[2]);
}

std::string access_text(const Finding& finding) {
  std::string text;
  if (finding.access) text = fmt::format("{}-byte {}", finding.access->size, finding.access->kind);
  // Generated code is gone with the session.
  const bool has_line = !finding.device_stack.empty() &&
                        finding.device_stack.front().file.find("/cuwhy-session-") == std::string::npos;
  if (has_line && !blames_kernel_line(finding)) {
    append(text, "at " + nearby(finding, kernel_line(finding).value_or(finding.device_stack.front())), " ");
  }
  if (const auto& threads = finding.threads) {
    append(text,
           fmt::format("block {}, thread {}", coordinates(threads->block), coordinates(threads->thread)));
    if (threads->count > 1) append(text, "and " + counted(threads->count - 1, "more thread"));
  }
  return text;
}

// A helper in a header allocates for many callers, so its own line says little.
std::string related_place(const Finding& finding, const Related& related) {
  std::string text = nearby(finding, *related.location);

  const std::vector<Location> frames = user_frames(related.stack);
  const auto caller = std::ranges::find_if_not(frames, is_in_header);
  if (is_in_header(*related.location) && caller != frames.end()) text += " for " + nearby(finding, *caller);
  return text;
}

// The work around a fault on a GPU, as opposed to the story of some memory.
bool is_recorded(const Related& related) {
  const std::string& role = related.role;
  return role == "in-flight" || role == "previous" || role == "next" || role == "replay" ||
         role == "reported";
}

// A related place with a message of its own starts a new line.
std::string memory_text(const Finding& finding) {
  std::string text = finding.memory;
  for (const Related& related : finding.related) {
    if (is_recorded(related)) continue;
    append(text, related.message, "\n");
    if (!related.location || related.role == "forward") continue;
    const std::string place = "at " + related_place(finding, related);
    if (related.role == "conflict" || related.role == "other-thread") {
      append(text, place, " ");
      continue;
    }
    const char* verb = related.role == "allocation" ? "allocated"
                       : related.role == "free"     ? "freed"
                       : related.role == "read"     ? "read"
                                                    : "value used";
    append(text, fmt::format("{} {}", verb, place));
  }
  return text;
}

// "`target[1, 3, 4]`", or "the value" where no tensor is known.
std::string element_text(const Evidence& evidence) {
  if (evidence.tensor.empty()) return "the value";
  std::string index;
  for (const i64 position : evidence.index) append(index, std::to_string(position));
  return index.empty() ? fmt::format("`{}`", evidence.tensor)
                       : fmt::format("`{}[{}]`", evidence.tensor, index);
}

std::string cause_text(const Cause& cause) {
  std::string text = cause.message;
  if (text.empty()) {
    text = name_of(cause.id);
    for (const Evidence& evidence : cause.evidence) {
      if (!evidence.value.empty()) append(text, element_text(evidence) + " is " + evidence.value, ": ");
    }
  }
  constexpr std::array kHedges = {"", "(likely) ", "(possible) "};
  return kHedges.at(static_cast<size_t>(cause.confidence)) + text;
}

std::string origin_text(const Finding& finding, const Evidence& evidence) {
  std::string text;
  if (evidence.origin) {
    const std::string subject = evidence.tensor.empty() ? "the value" : fmt::format("`{}`", evidence.tensor);
    text = fmt::format("{} comes from {}", subject, nearby(finding, *evidence.origin));
  }
  // A write in place is all that is known of a value that no sample holds.
  const auto written = finding.trail.empty() ? std::nullopt : finding.trail.front().location;
  if (evidence.origin && evidence.sample.empty() && evidence.files.empty() && written &&
      std::tie(written->file, written->line) != std::tie(evidence.origin->file, evidence.origin->line))
    append(text, "last written at " + nearby(finding, *written));
  if (!evidence.sample.empty()) append(text, "sample " + evidence.sample);
  std::vector<std::string> files(evidence.files.size());
  std::ranges::transform(evidence.files, files.begin(), short_path);
  if (!files.empty() && evidence.line != 0) files[0] += fmt::format(":{}", evidence.line);
  if (!files.empty()) append(text, "read from " + listed(files, 3));
  if (evidence.row) append(text, fmt::format("row {} (from 0)", *evidence.row));
  if (!evidence.column.empty()) append(text, fmt::format("column `{}`", evidence.column));
  return text;
}

// Only the steps that made a new value. With just one, the origin says as much.
std::string trail_text(const Finding& finding) {
  constexpr size_t kMostLines = 6;
  std::vector<std::string> lines;
  std::optional<Location> shown;
  for (size_t at = 0; at < finding.trail.size(); ++at) {
    const Step& step = finding.trail[at];
    if (at + 1 < finding.trail.size() && finding.trail[at + 1].value == step.value) continue;
    // The steps inside one call of a library tell its user nothing.
    if (step.location == shown && at + 1 < finding.trail.size()) continue;
    shown = step.location;
    const std::string& name = step.operator_name;
    std::string line = fmt::format(
        "`{}`", name.empty() ? short_function_name(step.kernel) : name.substr(name.rfind(':') + 1));
    line += " at " + nearby(finding, step.location.value_or(Location{}));
    append(line, step.module.empty() ? "" : "in " + step.module);
    if (!step.value.empty()) line += (step.module.empty() ? " gave " : ", gave ") + step.value;
    lines.push_back(std::move(line));
  }
  if (lines.size() > kMostLines) {
    lines.erase(lines.begin() + kMostLines / 2, lines.end() - kMostLines / 2);
    lines.insert(lines.begin() + kMostLines / 2, "...");
  }
  std::string text;
  for (const std::string& line : lines) append(text, line, "\n");
  return lines.size() > 1 ? text : "";
}

std::string bundle_text(const Finding& finding) {
  const BundleFile& bundle = *finding.bundle;
  const std::string path = short_path(bundle.path);
  std::vector<std::string> replay = {"cuwhy", "replay", path.starts_with('-') ? "./" + path : path};
  if (!bundle.python.empty()) replay.insert(replay.end(), {"--python", bundle.python});
  // For the others, the help says what to do.
  return fmt::format(
      "{}\nthe file ({}, compressed) holds {} of your program's data, and its source paths; share it with "
      "care",
      bundle.can_be_replayed ? command_text(replay) : path, byte_size(bundle.size),
      byte_size(bundle.user_bytes));
}

void print_missing_line(Page& page, const Finding& finding) {
  const auto frame =
      std::ranges::find_if(finding.stack, [](const Frame& each) { return !each.binary.empty(); });
  if (frame == finding.stack.end()) return;
  page.line("help",
            fmt::format("to see source lines, build {} with `-g -lineinfo`", short_path(frame->binary)));
}

}  // namespace

void print_finding(Page& page, const Finding& finding) {
  const Ink ink = ink_of(finding.severity);
  page.heading(ink, label_of(finding), finding.message);
  if (finding.location) page.source(ink, *finding.location, caption_of(finding));
  const bool about_files = finding.code == Code::BadLabel;
  if (!about_files) page.quote("log", finding.quote);
  page.line("test", finding.test);
  page.line("in", context_text(finding));
  page.line("stack", callers_text(finding));
  page.line(finding.access ? "access" : "thread", access_text(finding));
  page.line("memory", memory_text(finding));
  for (const Cause& cause : finding.causes) {
    page.line("cause", cause_text(cause));
    if (about_files) continue;
    constexpr size_t kOriginsShown = 10;
    for (size_t index = 0; index < std::min(cause.evidence.size(), kOriginsShown); ++index)
      page.line("origin", origin_text(finding, cause.evidence[index]));
    if (cause.evidence.size() > kOriginsShown)
      page.line("origin", fmt::format("and {} more, which `--report FILE.json` lists",
                                      cause.evidence.size() - kOriginsShown));
  }
  page.line("trail", trail_text(finding));
  if (about_files) page.quote("file", finding.quote);
  if (finding.count > 1)
    page.line("note", fmt::format("this happened {} times; the first is shown", finding.count));
  for (const std::string& note : finding.notes) page.line("note", note);
  for (const Related& related : finding.related) {
    if (!is_recorded(related)) continue;
    page.line("note", related.message + (related.location ? " at " + related_place(finding, related) : ""));
  }
  for (const std::string& help : finding.help) page.line("help", help);
  if (!finding.location) print_missing_line(page, finding);
  if (finding.bundle) page.line("bundle", bundle_text(finding));
  const bool sure = !finding.causes.empty() && finding.causes.front().confidence == Confidence::Proved;
  page.line("more", fmt::format("cuwhy explain {}",
                                sure ? name_of(finding.causes.front().id) : name_of(finding.code)));
  page.stack(finding);
}

void print_finding_briefly(Page& page, const Finding& finding) {
  std::string where = finding.test;
  if (finding.location) append(where, place_text(*finding.location));
  page.heading(ink_of(finding.severity), label_of(finding),
               where.empty() ? finding.message : fmt::format("{} ({})", finding.message, where));
  if (finding.bundle) page.line("bundle", bundle_text(finding));
}

}  // namespace cuwhy::report
