#include "virtual_gpu/device/work/hazards.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "core/session/journal.h"
#include "preload/python_frames/annotate.h"
#include "virtual_gpu/device/graph_memory.h"
#include "virtual_gpu/device/machine.h"
#include "virtual_gpu/device/stream.h"
#include "virtual_gpu/device/work/pinned_sources.h"
#include "virtual_gpu/device/work/unawaited_results.h"

namespace cuwhy::device {
namespace {

// Forgetting the oldest can only hide a hazard.
constexpr size_t kMostUses = 64;
constexpr size_t kMostSamples = 4;

std::string stream_title(u64 id, int legacy_device) {
  return legacy_device >= 0 ? fmt::format("the default stream of GPU {}", legacy_device)
                            : fmt::format("stream {}", id);
}

// Worded only for a finding, since every piece of work has one.
struct Actor {
  std::string name;
  const char* Work::*kind;
  int legacy_device;  // -1 for any other stream.
  bool is_sampled;
  bool may_signal;
  bool triggers_dependents;
  Moment moment;
  SharedStack stack;

  std::string title() const {
    Work work;
    work.*kind = name.c_str();
    return work.title();
  }
  std::string stream() const { return stream_title(moment.stream, legacy_device); }
};

struct PastUse {
  Use use{};
  ByteSet bytes;
  std::shared_ptr<const Actor> actor;
};

struct Conflict {
  const Touch* touch;
  const PastUse* earlier;
  u64 offset;
};

// PyTorch's allocator keeps freed memory for the same stream, so an early free is harmless until that reuses
// it.
struct EarlyFree {
  Moment last_use;
  Finding finding;
  bool reused = false;
};

auto& uses_by_allocation = *new std::unordered_map<u64, std::vector<PastUse>>;
auto& allocators = *new std::unordered_map<u64, std::shared_ptr<const Actor>>;  // By allocation.
auto& early_frees_by_stream = *new std::unordered_map<u64, std::vector<EarlyFree>>;

int legacy_device_of(const Stream& stream) { return stream.legacy ? stream.device : -1; }

std::shared_ptr<const Actor> actor_for(const Work& work, const Stream& stream) {
  const auto kind = work.kernel != nullptr
                        ? &Work::kernel
                        : (work.host_operator != nullptr ? &Work::host_operator : &Work::call);
  return std::make_shared<const Actor>(Actor{work.*kind, kind, legacy_device_of(stream), !checks_streams(),
                                             work.may_signal, work.triggers_dependents, next_moment(stream),
                                             current_stack()});
}

const char* past_verb(Use use) { return use == Use::Atomic ? "updated" : (writes(use) ? "wrote" : "read"); }

// Kernels that run side by side can order their accesses themselves, with flags and locks.
bool is_signal(const Conflict& conflict) {
  const Use lesser = std::min(conflict.touch->use, conflict.earlier->use);
  return lesser == Use::Poll || lesser == Use::Atomic;
}

std::optional<Conflict> find_conflict(const Work& work, const Stream& stream) {
  std::vector<Conflict> conflicts;
  for (const Touch& touch : work.touches) {
    for (const PastUse& earlier : uses_by_allocation[touch.extent.address]) {
      if ((!writes(touch.use) && !writes(earlier.use)) || is_before(earlier.actor->moment, stream)) continue;
      const Conflict anywhere{&touch, &earlier};
      if (const auto offset = touch.bytes.first_shared_with(earlier.bytes)) {
        conflicts.push_back({&touch, &earlier, *offset});
      } else if (earlier.actor->is_sampled && is_signal(anywhere)) {
        conflicts.push_back(anywhere);
      }
    }
  }
  for (const Conflict& conflict : conflicts) {
    const auto signals = [&](const Conflict& other) {
      return other.earlier->actor == conflict.earlier->actor && is_signal(other);
    };
    if (std::ranges::none_of(conflicts, signals)) return conflict;
  }
  return std::nullopt;
}

Finding about(const PastUse& earlier, u64 address, std::string message) {
  Finding finding{.code = Code::StreamRace, .message = std::move(message)};
  describe_allocation(finding, address);
  const Actor& actor = *earlier.actor;
  finding.related.push_back(
      {.role = "conflict",
       .stack = actor.stack ? *actor.stack : Stack{},
       .message = fmt::format("in {}, {} {} it", actor.stream(), actor.title(), past_verb(earlier.use))});
  return finding;
}

void report_conflict(const Conflict& conflict, const Actor& actor) {
  const Touch& touch = *conflict.touch;
  const Actor& other = *conflict.earlier->actor;
  Finding finding =
      about(*conflict.earlier, touch.extent.address,
            fmt::format("{} {} memory that another stream may still be {}", actor.title(),
                        past_verb(touch.use), writes(conflict.earlier->use) ? "writing" : "reading"));
  finding.notes = {fmt::format("it ran in {}, which does not wait for {}; both reach byte {}", actor.stream(),
                               other.stream(), conflict.offset)};
  finding.help = {
      python::can_annotate()
          ? "before this line, make its stream wait for the other: `stream.wait_stream(other)`"
          : "record an event in the other stream, and pass it to cudaStreamWaitEvent before this call"};
  report(std::move(finding));
}

void report_early_touch(const Work& work, const Touch& touch, const PastUse& earlier) {
  const std::string message = fmt::format("{} {} memory that the kernel before it may still be writing",
                                          work.title(), past_verb(touch.use));
  if (earlier.actor->may_signal) {
    session::log(Unchecked{.name = "the order of a programmatic dependent launch",
                           .reason = message + ", unless that one's fences and flags order the two",
                           .executed = true});
    return;
  }
  Finding finding = about(earlier, touch.extent.address, message);
  // Without a trigger, it starts only when the other's blocks have exited. That mostly works.
  if (!earlier.actor->triggers_dependents) finding.severity = Severity::Warning;
  finding.notes = {"a programmatic dependent launch may start before the other kernel's writes can be seen"};
  finding.help = {
      "call `cudaGridDependencySynchronize()` (in Triton, `gdc_wait()`) in each warp, before it uses this "
      "memory"};
  report(std::move(finding));
}

void check_early_touches(const Work& work, const Stream& stream) {
  const auto before = work.early_touches.empty() ? std::nullopt : last_moment(stream);
  if (!before) return;
  for (const Touch& touch : work.early_touches) {
    for (const PastUse& earlier : uses_by_allocation[touch.extent.address]) {
      if (earlier.actor->moment.number == before->number && earlier.actor->kind == &Work::kernel &&
          writes(earlier.use) && !is_signal({&touch, &earlier}) &&
          touch.bytes.first_shared_with(earlier.bytes))
        return report_early_touch(work, touch, earlier);
    }
  }
}

void check_allocated(const Touch& touch, const Actor& actor, const Stream& stream) {
  const auto found = allocators.find(touch.extent.address);
  if (found == allocators.end() || is_before(found->second->moment, stream)) return;
  const std::shared_ptr<const Actor> allocator = allocators.extract(found).mapped();
  report({.code = Code::StreamRace,
          .message = fmt::format("{} {} memory that another stream may not have allocated yet", actor.title(),
                                 past_verb(touch.use)),
          .related = {{.role = "allocation", .stack = allocator->stack ? *allocator->stack : Stack{}}},
          .notes = {fmt::format("it ran in {}, which does not wait for {}", actor.stream(),
                                allocator->stream())},
          .help = {
              "record an event after cudaMallocAsync, and pass it to cudaStreamWaitEvent before this call"}});
}

void remember(Touch touch, const std::shared_ptr<const Actor>& actor, const Stream& stream) {
  std::vector<PastUse>& uses = uses_by_allocation[touch.extent.address];
  std::erase_if(uses, [&](const PastUse& earlier) {
    const Moment moment = earlier.actor->moment;
    const bool stands_in = earlier.actor != actor && (touch.use == Use::Write || touch.use == earlier.use) &&
                           touch.bytes.covers(earlier.bytes);
    return host_has_seen(moment) || (stands_in && is_before(moment, stream));
  });
  if (uses.size() >= (actor->is_sampled ? kMostSamples : kMostUses)) {
    // A read conflicts with less than a write does.
    const auto read = std::ranges::find(uses, Use::Read, &PastUse::use);
    uses.erase(read != uses.end() ? read : uses.begin());
  }
  uses.push_back({touch.use, std::move(touch.bytes), actor});
}

void check_early_frees(const Stream& stream) {
  const auto found = early_frees_by_stream.find(stream.id);
  if (found == early_frees_by_stream.end()) return;
  std::erase_if(found->second, [&](const EarlyFree& free) {
    if (is_before(free.last_use, stream)) return true;
    if (free.reused) session::log(free.finding);
    return free.reused;
  });
}

Finding describe_early_free(const PastUse& use, const Stream& stream, u64 allocation) {
  const bool in_python = python::can_annotate();
  Finding finding = about(use, allocation,
                          fmt::format("{} was freed while another stream may still be using it",
                                      in_python ? "a tensor" : "memory"));
  finding.causes = {
      {.id = CauseId::StreamLifetime,
       .confidence = Confidence::Proved,
       .message = fmt::format("its memory goes to the next allocation in {}, which does not wait for {}",
                              stream_title(stream.id, legacy_device_of(stream)), use.actor->stream())}};
  finding.help = {
      in_python
          ? "call `tensor.record_stream(stream)` with the stream that uses it, before the last reference goes"
          : "free it in the stream that used it last, or make this one wait for that"};
  if (const CallSite* site = this_thread().work_site; site != nullptr && site->in_graph)
    finding.help = {"make the graph's node that frees it depend on every node that uses it"};
  if (const SharedStack stack = current_stack()) finding.stack = *stack;
  return finding;
}

}  // namespace

void check_hazards(Work work, const Stream& stream) {
  check_early_touches(work, stream);
  for (const Touch& touch : work.touches) check_graph_memory(work, touch);
  const auto actor = actor_for(work, stream);
  if (actor->is_sampled) {
    for (Touch& touch : work.touches) touch.bytes = std::move(touch.sample);
  } else {
    check_early_frees(stream);
    for (const Touch& touch : work.touches) check_allocated(touch, *actor, stream);
    if (const auto conflict = find_conflict(work, stream)) report_conflict(*conflict, *actor);
  }
  watch_pinned_sources(work, actor->moment);
  watch_results(work, actor->moment);
  // The host may poll for what a kernel stores in its memory, and we would not see that.
  const bool signals_host =
      work.kernel != nullptr && std::ranges::any_of(work.touches, [](const Touch& touch) {
        return writes(touch.use) && touch.extent.kind > memory::Kind::Managed;
      });
  for (Touch& touch : work.touches) remember(std::move(touch), actor, stream);
  if (signals_host) host_waits_for(clock_of(stream));
}

void check_free_in(const Stream& stream, u64 allocation) {
  if (!checks_streams()) return;
  next_moment(stream);
  const std::vector<PastUse>& uses = uses_by_allocation[allocation];
  const auto last = std::find_if(uses.rbegin(), uses.rend(),
                                 [&](const PastUse& use) { return !is_before(use.actor->moment, stream); });
  if (last == uses.rend()) return;
  Finding finding = describe_early_free(*last, stream, allocation);
  if (!python::can_annotate()) {
    session::log(finding);
    return;
  }
  std::vector<EarlyFree>& frees = early_frees_by_stream[stream.id];
  if (frees.size() == kMostUses) frees.erase(frees.begin());
  frees.push_back({last->actor->moment, std::move(finding)});
}

void note_allocation_in(const Stream& stream, u64 allocation) {
  // PyTorch programs are written for its own allocator, whose memory is there at once.
  if (checks_streams() && !python::can_annotate() && !stream.capture)
    allocators[allocation] = actor_for({.call = "cudaMallocAsync"}, stream);
  const auto found = early_frees_by_stream.find(stream.id);
  if (found == early_frees_by_stream.end()) return;
  for (EarlyFree& free : found->second) free.reused = true;
}

void forget_uses(u64 allocation) {
  uses_by_allocation.erase(allocation);
  allocators.erase(allocation);
}

}  // namespace cuwhy::device
