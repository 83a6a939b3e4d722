#include "core/finding/finding.h"

#include <fmt/core.h>

#include <algorithm>

namespace cuwhy {

std::string_view name_of(Severity severity) { return kSeverityNames.at(static_cast<size_t>(severity)); }

std::string_view name_of(Confidence confidence) {
  return kConfidenceNames.at(static_cast<size_t>(confidence));
}

std::string identity_of(const Finding& finding) {
  std::string identity = fmt::format("{}\n{}\n{}\n{}\n{}\n", name_of(finding.code), name_of(finding.severity),
                                     finding.kernel, finding.operator_name, finding.test);
  const auto add = [&](const Location& place) { identity += fmt::format("{}:{}\n", place.file, place.line); };
  if (!finding.causes.empty()) identity += name_of(finding.causes.front().id);
  // A recording may say of one launch that it was captured, and that it was the last. The step follows a
  // comma.
  if (finding.code == Code::GpuFault && finding.severity == Severity::Note)
    identity += finding.message.substr(0, finding.message.find(','));
  for (const Location& place : finding.device_stack) add(place);
  // Once the user's line is known, the paths that lead to it do not matter.
  if (finding.location) {
    add(*finding.location);
    // A library that this line calls may fail in several places.
    const auto own = std::ranges::find(finding.stack, finding.location->file,
                                       [](const Frame& frame) { return frame.location.file; });
    for (auto frame = finding.stack.begin();
         finding.code == Code::BadArgument && own != finding.stack.end() && frame != own; ++frame)
      add(frame->location);
    return identity;
  }
  for (const Frame& frame : finding.stack) {
    add(frame.location);
    identity += fmt::format("{}+{}\n", frame.binary, frame.offset);
  }
  if (finding.stack.empty() && finding.kernel.empty()) identity += finding.message;
  return identity;
}

std::string identity_of(const Unchecked& unchecked) {
  return fmt::format("{}\n{}\n{}", unchecked.executed, unchecked.name, unchecked.reason);
}

}  // namespace cuwhy
