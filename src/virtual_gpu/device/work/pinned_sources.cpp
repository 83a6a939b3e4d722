#include "virtual_gpu/device/work/pinned_sources.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <string_view>

#include "core/session/journal.h"
#include "virtual_gpu/device/call_site.h"
#include "virtual_gpu/device/machine.h"
#include "virtual_gpu/device/report.h"

namespace cuwhy::device {
namespace {

// The Python layer keeps these alive, so a program that never waits must not pile them up.
constexpr i64 kMostWatched = 16;
// With one stream, the start of a source stands for all of it.
constexpr u64 kSampledBytes = 4096;

struct Source {
  memory::Extent extent;
  ByteSet bytes;
  Moment moment;
  SharedStack stack;
  std::string kernel;  // Its title, if it is no copy.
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
  const bool is_copy = source.kernel.empty();
  Finding finding{
      .code = Code::StreamRace,
      .message = is_copy
                     ? "the host changed pinned memory while a copy from it could still be running"
                     : fmt::format("the host changed memory that {} could still be reading", source.kernel),
      .causes = {{.id = CauseId::StreamLifetime,
                  .confidence = Confidence::Proved,
                  .message = fmt::format(
                      "this {} is asynchronous, and nothing waited for it before its source was rewritten",
                      is_copy ? "copy" : "launch")}},
      .notes = {"on a GPU, it may get the old values, the new ones, or a mix"},
      .help = {"record an event after it, and wait for it before writing to the buffer again"}};
  if (source.stack) finding.stack = *source.stack;
  describe_allocation(finding, source.extent.address);
  session::log(finding);
  return true;
}

// The host may poll it in the place of a wait.
bool may_be_flag(const Touch& touch) {
  return has_host_address(touch.extent.kind) && writes(touch.use) &&
         touch.bytes.end() - touch.bytes.begin() <= sizeof(u64);
}

// Copies and kernels are counted apart.
void drop_oldest_like(const Source& newest) {
  const auto is_alike = [is_copy = newest.kernel.empty()](const Source& other) {
    return other.kernel.empty() == is_copy;
  };
  if (std::ranges::count_if(sources, is_alike) <= kMostWatched) return;
  const auto oldest = std::ranges::find_if(sources, is_alike);
  reports_change(*oldest);
  sources.erase(oldest);
}

}  // namespace

void watch_pinned_sources(const Work& work, Moment moment) {
  const bool is_kernel = work.kernel != nullptr;
  const auto shares = [](const Source& source, const Touch& touch) {
    return source.extent.address == touch.extent.address && source.bytes.first_shared_with(touch.bytes);
  };
  // A change by the device is the other half of this check's business. From a signal, the host may learn how
  // far the stream has come.
  for (const Touch& touch : work.touches) {
    if (!has_host_address(touch.extent.kind) || !writes(touch.use)) continue;
    std::erase_if(sources, [&](const Source& source) {
      return shares(source, touch) || (work.may_signal && !source.kernel.empty());
    });
  }
  for (const Touch& touch : work.touches)
    std::erase_if(sources,
                  [&](const Source& source) { return shares(source, touch) && reports_change(source); });
  if (std::ranges::any_of(work.touches, may_be_flag)) forget_sources_of_kernels();
  if (is_kernel && (work.may_signal || !checks_streams())) return;
  for (const Touch& touch : work.touches) {
    const bool is_watched =
        is_kernel ? has_host_address(touch.extent.kind) : touch.extent.kind > memory::Kind::Managed;
    if (!is_watched || writes(touch.use)) continue;
    Source& source = sources.emplace_back(Source{touch.extent, touch.bytes.first_run(), moment,
                                                 current_stack(), is_kernel ? work.title() : ""});
    source.hashed_bytes =
        std::min(source.bytes.end() - source.bytes.begin(), checks_streams() ? ~u64{0} : kSampledBytes);
    source.hash = source.current_hash();
    drop_oldest_like(source);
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

void forget_sources_of_kernels() {
  std::erase_if(sources, [](const Source& source) { return !source.kernel.empty(); });
}

bool is_watched_source(u64 address) {
  return std::ranges::any_of(
      sources, [&](const Source& source) { return address - source.extent.address < source.extent.size; });
}

}  // namespace cuwhy::device
