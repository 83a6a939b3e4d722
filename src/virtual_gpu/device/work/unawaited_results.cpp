#include "virtual_gpu/device/work/unawaited_results.h"

#include <fmt/core.h>
#include <sys/mman.h>

#include <algorithm>
#include <deque>
#include <utility>

#include "core/session/journal.h"
#include "core/session/options.h"
#include "virtual_gpu/device/call_site.h"
#include "virtual_gpu/device/host_memory.h"
#include "virtual_gpu/device/machine.h"
#include "virtual_gpu/device/scheduler.h"

namespace cuwhy::device {
namespace {

constexpr u64 kPage = memory::BackingStore::kPage;
constexpr size_t kMostWatched = 16;

struct Watched {
  u64 allocation = 0;
  u64 begin = 0;  // Of whole pages.
  u64 end = 0;
  Moment moment;
  std::string title;
  SharedStack stack;
};

// The machine's lock is not enough, since the handler runs outside CUDA calls.
std::mutex mutex;
auto& watched = *new std::deque<Watched>;
bool are_covered = false;
int open_calls = 0;

bool is_on() {
  static const bool asked_for = session::options().checks.has(session::Check::Streams);
  return asked_for;
}

void set_covered(bool covered) {
  if (std::exchange(are_covered, covered) == covered) return;
  for (const Watched& each : watched)
    mprotect(host_pointer(each.begin), each.end - each.begin, covered ? PROT_NONE : PROT_READ | PROT_WRITE);
}

void report_early_use(const Watched& result, Stack access) {
  Finding finding{
      .code = Code::StreamRace,
      .message = fmt::format("the host used memory that {} may still be writing", result.title),
      .stack = result.stack ? *result.stack : Stack{},
      .related = {{.role = "conflict", .stack = std::move(access), .message = "the host used it"}},
      .notes = {"this work is asynchronous, so on a GPU the host may get the old values"},
      .help = {"wait for the stream, or for an event after this work, before the host uses the result"}};
  describe_allocation(finding, result.allocation);
  session::log(finding);
}

}  // namespace

void watch_results(const Work& work, Moment moment) {
  if (!is_on() || work.host_operator != nullptr) return;
  for (const Touch& touch : work.touches) {
    const memory::Extent& extent = touch.extent;
    if (!writes(touch.use) || !has_host_address(extent.kind)) continue;
    if (work.may_signal || std::string_view(work.call).find("WriteValue") != std::string_view::npos)
      return forget_all_results();
    if (extent.kind == memory::Kind::Registered || touch.bytes.has_gaps()) continue;
    // A system call fails on a protected page, so none may hold bytes that the host is free to use.
    const u64 begin = round_up(touch.bytes.begin(), kPage);
    const u64 end =
        touch.bytes.end() == extent.size ? round_up(extent.size, kPage) : touch.bytes.end() / kPage * kPage;
    if (begin >= end) continue;
    Watched result{extent.address, extent.address + begin, extent.address + end,
                   moment,         work.title(),           current_stack()};
    const std::lock_guard lock(mutex);
    set_covered(false);
    watched.push_back(std::move(result));
    if (watched.size() > kMostWatched) watched.pop_front();
  }
}

void forget_results(u64 allocation) {
  if (!is_on()) return;
  const std::lock_guard lock(mutex);
  set_covered(false);
  std::erase_if(watched, [allocation](const Watched& each) { return each.allocation == allocation; });
}

void forget_all_results() {
  if (!is_on()) return;
  const std::lock_guard lock(mutex);
  set_covered(false);
  watched.clear();
}

void uncover_results() {
  if (!is_on()) return;
  const std::lock_guard lock(mutex);
  ++open_calls;
  set_covered(false);
}

void cover_results() {
  if (!is_on()) return;
  const std::lock_guard lock(mutex);
  std::erase_if(watched, [](const Watched& each) { return host_has_seen(each.moment); });
  // Queued work runs on a thread of ours, which must be able to reach them.
  if (--open_calls == 0 && busy_streams().empty()) set_covered(true);
}

bool uncover_result(u64 address, const std::function<Stack()>& stack_of_access) {
  const memory::Extent extent = is_on() ? machine().memory.extent_at(address) : memory::Extent{};
  if ((extent.kind != memory::Kind::Pinned && extent.kind != memory::Kind::Managed) ||
      address - extent.address >= round_up(extent.size, kPage))
    return false;
  const std::lock_guard lock(mutex);
  const auto holds_it = [address](const Watched& each) {
    return address >= each.begin && address < each.end;
  };
  const auto found = std::find_if(watched.rbegin(), watched.rend(), holds_it);
  if (found != watched.rend() && !in_forked_child()) report_early_use(*found, stack_of_access());
  const bool were_covered = are_covered;
  set_covered(false);
  std::erase_if(watched, [&](const Watched& each) { return each.allocation == extent.address; });
  set_covered(were_covered);
  // Another thread may have uncovered it meanwhile.
  return is_accessible(address, 1, true);
}

}  // namespace cuwhy::device
