#include "inspect/recording/verdict.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/support/text.h"

namespace cuwhy::recorder {
namespace {

std::string stream_text(const Snapshot& snapshot, const Launch& launch) {
  std::string text = launch.stream == 1   ? "the default stream"
                     : launch.stream == 2 ? "a thread's default stream"
                                          : fmt::format("stream {:#x}", launch.stream);
  return launch.lane == kNoLane ? text
                                : fmt::format("{} of GPU {}", text, snapshot.context_of(launch.lane).device);
}

}  // namespace

void place_at(Finding& finding, const Place& place) {
  if (place.kind == Kind::Kernel) finding.kernel = demangle(place.name);
  finding.operator_name = place.operator_name;
  finding.phase = place.phase;
  finding.stack = place.stack;
  if (!place.forward.empty()) finding.related.push_back({.role = "forward", .stack = place.forward});
}

std::string title_of(const Place& place) {
  if (place.kind == Kind::Graph) return "a CUDA graph";
  if (place.kind == Kind::Library)
    return fmt::format("the library call `{}`{}", place.name, in_operator(place));
  if (place.name.empty()) return "a kernel of unknown name";
  return fmt::format("kernel `{}`", short_function_name(demangle(place.name)));
}

std::string in_operator(const Place& place) {
  return place.operator_name.empty() ? "" : fmt::format(" during operator `{}`", place.operator_name);
}

std::string launch_text(const Snapshot& snapshot, const Launch& launch, Kind kind) {
  std::string text = "it was captured in a CUDA graph at this line";
  if (launch.sequence != 0) {
    text = fmt::format("it was launch {} of {}", launch.sequence, snapshot.ring().launches);
    if (launch.step != 0) text += fmt::format(", in step {}", launch.step);
    text += ", on " + stream_text(snapshot, launch);
  }
  if (kind != Kind::Kernel) return text;
  text += fmt::format(", with grid ({}) and block ({})", fmt::join(launch.grid, ","),
                      fmt::join(launch.block, ","));
  if (launch.dynamic_shared_bytes != 0)
    text += fmt::format(" and {} of shared memory", byte_size(launch.dynamic_shared_bytes));
  return text;
}

void relate(Finding& finding, const Snapshot& snapshot, Text site, const char* role,
            fmt::format_string<std::string> wording) {
  Place place = snapshot.place(site);
  const std::string message =
      fmt::format(wording, title_of(place) + (place.kind == Kind::Library ? "" : in_operator(place)));
  finding.related.push_back({.role = role, .stack = std::move(place.stack), .message = message});
}

bool same_lines(const Stack& one, const Stack& other) {
  return std::ranges::equal(one, other, [](const Frame& a, const Frame& b) {
    return a.location == b.location && a.binary == b.binary && a.offset == b.offset;
  });
}

}  // namespace cuwhy::recorder
