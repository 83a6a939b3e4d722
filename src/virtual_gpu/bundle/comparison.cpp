#include "virtual_gpu/bundle/comparison.h"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

namespace cuwhy::bundle {
namespace {

auto facts_of(const Finding& finding) {
  const Access access = finding.access.value_or(Access{});
  const Threads threads = finding.threads.value_or(Threads{});
  // Which thread of a hang is shown is a matter of timing.
  const auto place = finding.code == Code::Hang ? std::pair(Threads{}.block, Threads{}.thread)
                                                : std::pair(threads.block, threads.thread);
  return std::tuple(finding.code, finding.kernel, access.kind, access.space, access.size, access.address,
                    access.offset, access.allocation_size, place);
}

bool same_cause(const Cause& one, const Cause& other) {
  return one.id == other.id &&
         std::ranges::equal(one.evidence, other.evidence, [](const Evidence& a, const Evidence& b) {
           return a.value == b.value && a.address == b.address;
         });
}

bool is_among(const Cause& cause, const Finding& finding) {
  return std::ranges::any_of(finding.causes, [&](const Cause& other) { return same_cause(cause, other); });
}

// Older bundles blame a loaded value alone, and call that proved.
bool was_overlooked(const Cause& cause, const Finding& saved) {
  return cause.id == CauseId::KernelBug && !saved.causes.empty() && !is_among(cause, saved);
}

// The replay's ranking and advice, with the saved run's names for the values.
void rank_anew(Finding& saved, const Finding& found) {
  std::vector<Cause> causes = found.causes;
  for (Cause old : saved.causes) {
    const auto same = std::ranges::find_if(causes, [&](const Cause& each) { return same_cause(each, old); });
    old.confidence = same == causes.end() ? Confidence::Possible : same->confidence;
    (same == causes.end() ? causes.emplace_back() : *same) = old;
  }
  saved.causes = causes;
  saved.help = found.help;
}

bool same_causes(const Finding& found, const Finding& saved) {
  // What lay at an address outside all allocations, only the program's own process could tell.
  if (found.access && !found.access->offset && found.code == Code::InvalidPointer) return true;
  // The Python layer adds causes of its own, from what it knows of the tensors.
  const auto was_found = [&](const Cause& cause) {
    return cause.id == CauseId::BadLayout || is_among(cause, found);
  };
  return std::ranges::all_of(saved.causes, was_found) &&
         std::ranges::all_of(found.causes, [&](const Cause& cause) {
           return is_among(cause, saved) || was_overlooked(cause, saved);
         });
}

}  // namespace

Finding join(Finding found, const Finding& saved) {
  const bool same_fault = facts_of(found) == facts_of(saved);
  // That the launch came from a graph is not part of a bundle.
  const bool was_in_graph = found.causes.empty() && saved.code == Code::UseAfterFree;
  if (same_fault && (same_causes(found, saved) || was_in_graph)) {
    Finding told = saved;
    if (std::ranges::any_of(found.causes, [&](const Cause& cause) { return was_overlooked(cause, saved); }))
      rank_anew(told, found);
    found = told;
    found.severity = Severity::Error;
    found.count = 1;
    found.notes.emplace_back("the replay met the same fault as the saved run");
    return found;
  }
  found.stack = saved.stack;
  found.operator_name = saved.operator_name;
  found.phase = saved.phase;
  found.rank = saved.rank;
  found.test = saved.test;
  if (same_fault) {
    found.location = saved.location;
    found.related = saved.related;
    found.notes.push_back(
        fmt::format("the saved run met this fault too, but gave {}",
                    saved.causes.empty() ? "no cause" : "the cause: " + saved.causes[0].message));
  } else if (saved.code == Code::GpuFault) {
    found.location = saved.location;
    // These would name the replay's own lines.
    for (Cause& cause : found.causes) {
      for (Evidence& evidence : cause.evidence) evidence.origin.reset();
    }
    if (!saved.error.empty()) found.notes.push_back("on the GPU, this call met " + saved.error);
  } else {
    found.notes.push_back("the saved run met another fault: " + saved.message);
  }
  return found;
}

}  // namespace cuwhy::bundle
