#include "inspect/triage/circumstances.h"

#include <algorithm>
#include <utility>

#include "core/support/strings.h"

namespace cuwhy::triage {
namespace {

constexpr size_t kPrefixReach = 120;

std::string_view prefix_of(std::string_view line) { return line.substr(0, kPrefixReach); }

// A pasted kernel log or journal has times and pids of its own.
bool is_of_the_system(std::string_view line) {
  static const Pattern system(
      R"(NVRM|\bkernel: |^\W*(?:kern *:\w+ *: )?\[(?: *\d+\.\d{6}|\w{3} \w{3} +\d+ [\d:]+ \d{4}|\w{3} ?\d+ \d\d:\d\d)\])"
      R"(|^\S+T[\d:]+,\d{6}[+-]|^(?:\w{3} +\d+ [\d:.]+|\S+T[\d:.+-]+|\d{10}\.\d+) \S+ \S+: )");
  return system.is_in(prefix_of(line));
}

std::optional<Timestamp> nearest_timestamp(const std::vector<std::string>& lines) {
  // nvidia-smi starts with the time at which it was run.
  static const Pattern bare_date(R"(\W*\w{3} \w{3} +\d+ [\d:]+ \d{4}\s*$)");
  for (const std::string& line : lines) {
    if (is_of_the_system(line)) break;
    if (bare_date.starts(line)) continue;
    if (const auto time = timestamp_in(prefix_of(line))) return time;
  }
  return std::nullopt;
}

void add_pids(std::set<int>& pids, std::string_view line) {
  // vLLM, Ray and torchrun; NCCL's "host:pid:tid"; the journal's "python[pid]:".
  static const Pattern pid(R"((?i)\bpid ?[=: ] ?(\d{1,9})\b|\w:(\d{1,9}):\d+ \[\d+\] |\w\[(\d{1,9})\]: )");
  for (std::string named, nccl, journal; pid.take_from(line, &named, &nccl, &journal);)
    pids.insert(std::stoi(named + nccl + journal));
}

}  // namespace

Circumstances circumstances_of(const Sighting& failure) {
  const std::string_view before = failure.text.before;
  const std::string_view after = failure.text.after;
  // In a flattened log, Xids share the error's line.
  std::string own = std::string(last_line(before, before.size())).append(first_line(after, after.size()));
  const bool has_own_prefix = last_line(before, before.size()).find("NVRM") == std::string_view::npos;
  own = has_own_prefix ? own.substr(0, own.find("NVRM")) : "";
  std::vector<std::string> earlier =
      split(before.substr(0, before.size() - last_line(before, before.size()).size()), "\r\n");
  std::ranges::reverse(earlier);
  const std::vector<std::string> later = split(after.substr(first_line(after, after.size()).size()), "\r\n");

  Circumstances found;
  found.earliest = found.latest = timestamp_in(prefix_of(own));
  if (!found.latest) {
    found.earliest = nearest_timestamp(earlier);
    found.latest = nearest_timestamp(later);
  }
  add_pids(found.pids, own);
  for (const std::vector<std::string>* lines : {&std::as_const(earlier), &later}) {
    for (const std::string& line : *lines) {
      // An Xid names any process.
      if (!is_of_the_system(line) && line.find("Xid") == std::string::npos) add_pids(found.pids, line);
    }
  }
  static const Pattern python(R"(Traceback \(most|File "|\b[A-Z]\w+Error: )");
  found.is_python = python.is_in(before) || python.is_in(own);
  return found;
}

std::optional<Timestamp> last_timestamp(std::string_view text) {
  constexpr size_t kTail = 32 << 10;
  std::vector<std::string> lines = split(text.substr(text.size() - std::min(text.size(), kTail)), "\r\n");
  std::ranges::reverse(lines);
  for (const std::string& line : lines) {
    if (const auto time = is_of_the_system(line) ? timestamp_in(prefix_of(line)) : std::nullopt) return time;
  }
  return std::nullopt;
}

}  // namespace cuwhy::triage
