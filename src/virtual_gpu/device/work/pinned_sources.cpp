#include "virtual_gpu/device/work/pinned_sources.h"

#include <algorithm>
#include <deque>
#include <string_view>

#include "core/session/journal.h"
#include "virtual_gpu/checks/placement.h"
#include "virtual_gpu/device/call_site.h"
#include "virtual_gpu/device/machine.h"

namespace cuwhy::device {
namespace {

// The Python layer keeps these alive, so a program that never waits must not pile them up.
constexpr size_t kMostWatched = 16;
// With one stream, the start of a source stands for all of it.
constexpr u64 kSampledBytes = 4096;

struct Source {
  memory::Extent extent;
  ByteSet bytes;
  Moment moment;
  SharedStack stack;
  u64 hashed_bytes = 0;
  size_t hash = 0;

  size_t current_hash() const {
    const char* text = reinterpret_cast<const char*>(extent.data);
    return std::hash<std::string_view>{}({text + bytes.begin(), hashed_bytes});
  }
};

auto& sources = *new std::deque<Source>;

bool reports_change(const Source& source) {
  if (source.current_hash() == source.hash) return false;
  Finding finding{
      .code = Code::StreamRace,
      .message = "the host changed pinned memory while a copy from it could still be running",
      .causes =
          {{.id = CauseId::StreamLifetime,
            .confidence = Confidence::Proved,
            .message =
                "this copy is asynchronous, and nothing waited for it before its source was rewritten"}},
      .notes = {"on a GPU, the copy may deliver the old values, the new ones, or a mix"},
      .help = {"record an event after the copy, and wait for it before writing to the buffer again"}};
  if (source.stack) finding.stack = *source.stack;
  if (const auto allocation = machine().memory.nearest(source.extent.address)) {
    finding.memory = checks::object_for(*allocation).description;
    checks::add_history(finding, *allocation);
  }
  session::log(finding);
  return true;
}

}  // namespace

void watch_pinned_sources(const Work& work, Moment moment) {
  for (const Touch& touch : work.touches) {
    if (touch.extent.kind != memory::Kind::Pinned && touch.extent.kind != memory::Kind::Registered) continue;
    // A change by the device is the other half of this check's business.
    std::erase_if(sources, [&](const Source& source) {
      return source.extent.address == touch.extent.address && source.bytes.first_shared_with(touch.bytes) &&
             (writes(touch.use) || reports_change(source));
    });
    if (work.kernel != nullptr || writes(touch.use) || touch.bytes.has_gaps()) continue;
    Source& source = sources.emplace_back(Source{touch.extent, touch.bytes, moment, current_stack()});
    source.hashed_bytes =
        std::min(touch.bytes.end() - touch.bytes.begin(), checks_streams() ? ~u64{0} : kSampledBytes);
    source.hash = source.current_hash();
    if (sources.size() <= kMostWatched) continue;
    reports_change(sources.front());
    sources.pop_front();
  }
}

void settle_pinned_sources() {
  std::erase_if(sources, [](const Source& source) {
    if (!host_has_seen(source.moment)) return false;
    reports_change(source);
    return true;
  });
}

void forget_pinned_sources(u64 allocation) {
  std::erase_if(sources, [&](const Source& source) { return source.extent.address == allocation; });
}

bool is_watched_source(u64 address) {
  return std::ranges::any_of(
      sources, [&](const Source& source) { return address - source.extent.address < source.extent.size; });
}

}  // namespace cuwhy::device
