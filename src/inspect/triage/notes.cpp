#include "inspect/triage/notes.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/knowledge/compatibility.h"
#include "inspect/triage/decoders.h"
#include "report/words.h"

namespace cuwhy::triage {
namespace {

std::string ranks_of(const Message* message, const Observations& seen, std::optional<int> except) {
  const auto found = seen.ranks.find(message);
  if (found == seen.ranks.end()) return {};
  std::vector<int> ranks(found->second.begin(), found->second.end());
  std::erase(ranks, except);
  return ranks.empty() ? "" : report::ranks_text(ranks);
}

std::string listing(const std::vector<const Sighting*>& sightings, const Crash& crash,
                    const Observations& seen) {
  std::vector<std::string> names;
  for (const Sighting* sighting : sightings) {
    const Message& message = *sighting->message;
    std::string name =
        message.row.text("decode") == "name" ? decode(message, sighting->text).error : message.error;
    if (name.empty()) name = fmt::format("\"{}\"", message.row.text("summary"));
    const std::string ranks = ranks_of(&message, seen, crash.rank);
    names.push_back(ranks.empty() ? name : fmt::format("{} on {}", name, ranks));
  }
  return report::listed(names);
}

// People suspect nvcc's version first, and are mostly wrong.
std::string compiler_note(const knowledge::Versions& versions) {
  if (!versions.contains("nvcc") || !versions.contains("cuda")) return {};
  const std::string& nvcc = versions.at("nvcc");
  const std::string& cuda = versions.at("cuda");
  const auto minor_of = [](const std::string& version) {
    return version.substr(0, version.find('.', version.find('.') + 1));
  };
  if (minor_of(nvcc) == minor_of(cuda)) return {};
  return fmt::format("nvcc is {} and PyTorch's CUDA {}: {}", nvcc, cuda,
                     knowledge::major_of(nvcc) == knowledge::major_of(cuda)
                         ? "a difference in the minor version is harmless"
                         : "that matters only for extensions that this nvcc built");
}

}  // namespace

Trust trust_in(const Crash& crash, const Observations& seen) {
  if (!crash.traceback) return {};
  const Message& message = *crash.first->message;
  if (message.role == Role::Peer) {
    return {"untrusted", "the traceback shows where this process waited, not what went wrong"};
  }
  if (message.timing < Timing::Library && crash.raised != &message) {
    return {"untrusted", "do not trust the traceback's line: it belongs to an after-effect of this error"};
  }
  const bool had_fault =
      message.timing == Timing::Late ||
      (message.timing == Timing::Library &&
       std::ranges::any_of(crash.effects, [](auto* each) { return each->message->timing == Timing::Late; }));
  if (message.timing == Timing::Exact)
    return {"trusted", "the traceback's line can be trusted: this error is raised at once"};
  if (message.timing == Timing::Launch) {
    return {"doubtful",
            "the traceback's line is right, unless an extension launched a kernel just before it and did not "
            "check"};
  }
  if (seen.launch_blocking) {
    return {"trusted",
            "the log sets CUDA_LAUNCH_BLOCKING=1; if that held for this run, the traceback's line can be "
            "trusted"};
  }
  if (!had_fault) {
    return {"doubtful",
            "the traceback's line may be innocent: a library also fails like this after an earlier kernel's "
            "fault"};
  }
  static const Pattern bystander(R"(\.(item|to|cpu|cuda|tolist|numpy|synchronize|empty_cache)\()");
  if (std::string name; bystander.is_in(crash.traceback->call, &name)) {
    return {
        "untrusted",
        fmt::format("do not trust the traceback's line: `{}()` only noticed the fault of an earlier kernel",
                    name)};
  }
  return {"untrusted",
          "do not trust the traceback's line: kernels run later than their calls, so an earlier one may be "
          "at fault"};
}

std::string effects_note(const Crash& crash, const Observations& seen) {
  return crash.effects.empty()
             ? ""
             : "after-effects, which need no fix of their own: " + listing(crash.effects, crash, seen);
}

void add_context_notes(Finding& finding, const Crash& crash, const Observations& seen) {
  const Message& message = *crash.first->message;
  std::vector<std::string>& notes = finding.notes;
  if (const std::string ranks = ranks_of(&message, seen, crash.rank); !ranks.empty()) {
    notes.push_back(ranks + " logged the same error");
  }
  notes.push_back(effects_note(crash, seen));
  for (const Sighting* report : crash.driver_reports) {
    notes.push_back("the driver logged " + decode(*report->message, repaired(report->text)).message);
  }
  if (!crash.warnings.empty())
    notes.push_back("the program went on after " + listing(crash.warnings, crash, seen));
  const bool ran_short = std::ranges::any_of(
      seen.errors, [](const Sighting& each) { return each.message->code == Code::OutOfMemory; });
  if (message.error == "cudaErrorIllegalAddress" && !ran_short) {
    notes.emplace_back("nothing in the log points to a shortage of memory");
  }
  if (message.role <= Role::Error && message.code != Code::DeviceAssert &&
      finding.code != Code::OutOfMemory) {
    notes.push_back(compiler_note(seen.versions));
  }
}

}  // namespace cuwhy::triage
