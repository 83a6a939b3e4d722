#include "preload/recorder/rule_tests.h"

#include <algorithm>

#include "core/support/clock.h"
#include "preload/recorder/batch_use.h"
#include "preload/recorder/faults.h"
#include "preload/recorder/per_process.h"
#include "preload/recorder/sites.h"

namespace cuwhy::recorder {
namespace {

// The host cannot run further ahead of the GPU than about a thousand launches for each stream.
constexpr size_t kRemembered = 4096;
constexpr size_t kMostInGraphs = 1 << 16;
constexpr u64 kElementsForABlock = 16 * u64{kOwnThreads};
constexpr u64 kMostBlocks = 512;

struct Started {
  u64 ticket = 0;  // 0 once it is withdrawn.
  Handle stream = 0;
  Text site = 0;
  u64 step = 0;
  bool is_from_batch = false;
  std::string description;
};

struct Tests {
  std::mutex mutex;
  u64 last_ticket = 0;
  u64 collected = 0;
  std::array<Started, kRemembered> latest;
  std::unordered_map<u64, Started> in_graphs;
};

}  // namespace

u64 start_rule_test(Recording& recording, RuleTest test, int device, Handle stream,
                    std::string_view description) {
  const Handle handle = current_context();
  const KnownContext* context = handle != 0 ? known_context(recording, handle) : nullptr;
  if (context == nullptr || recording.ring().contexts.at(context->index).device != device) return 0;
  const OwnKernels* kernels = own_kernels(recording, *context);
  const CaptureState capture = capture_state(stream);
  if (kernels == nullptr || capture == CaptureState::Unusable) return 0;
  look_for_evidence();
  if (recording.ring().broken_rule.time != 0) return 0;

  const Text site = host_site(recording);
  const u64 step = step_of_tensor(recording, handle, stream, test.values);
  auto& tests = per_process<Tests>(recording);
  {
    const std::scoped_lock lock(tests.mutex);
    if (capture == CaptureState::Active && tests.in_graphs.size() >= kMostInGraphs) return 0;
    test.ticket = ++tests.last_ticket;
    Started& started = capture == CaptureState::Active ? tests.in_graphs[test.ticket]
                                                       : tests.latest[test.ticket % kRemembered];
    started.ticket = test.ticket;
    started.stream = stream;
    started.site = site;
    started.step = step;
    started.is_from_batch = is_a_batchs_tensor(recording, {test.values, test.count * test.strides[0]});
    started.description = description;
  }
  test.witness = kernels->witness_on_gpu;
  const auto blocks = static_cast<u32>(std::min(test.count / kElementsForABlock + 1, kMostBlocks));
  return noticed("a launch", launch_own(kernels->test_rule, blocks, kOwnThreads, stream, &test)) == 0
             ? test.ticket
             : 0;
}

void withdraw_rule_test(Recording& recording, u64 ticket) {
  auto& tests = per_process<Tests>(recording);
  std::unique_lock lock(tests.mutex);
  Started& started = tests.latest[ticket % kRemembered];
  if (started.ticket == ticket) {
    const Handle stream = started.stream;
    lock.unlock();
    // The test may yet claim the one record, and later tests would find it taken.
    wait_briefly(stream);
    // The operator has told of the fault that these values led to.
    if (recording.is_frozen()) return;
    lock.lock();
  }
  if (started.ticket == ticket) started.ticket = 0;
  tests.in_graphs.erase(ticket);
  if (tests.collected == ticket) recording.ring().broken_rule = {};
}

void suspect_rule(Recording& recording, std::string_view description) {
  const Text site = host_site(recording);
  const std::scoped_lock lock(per_process<Tests>(recording).mutex);
  recording.ring().suspected_rule = {
      .time = nanoseconds_now(), .description = recording.intern(description), .site = site};
}

bool collect_broken_rule(Recording& recording, Witness& witness) {
  Ring& ring = recording.ring();
  if (ticket_in(witness.rule.ticket) == 0 || ring.broken_rule.time != 0) return false;
  auto& tests = per_process<Tests>(recording);
  const std::scoped_lock lock(tests.mutex);
  const Witness::Rule found = witness.rule;
  if (found.ticket == 0 || ring.broken_rule.time != 0) return false;
  const auto captured = tests.in_graphs.find(found.ticket);
  const bool in_graph = captured != tests.in_graphs.end();
  const Started& started = in_graph ? captured->second : tests.latest[found.ticket % kRemembered];
  const bool counts = started.ticket == found.ticket;
  if (counts) {
    const std::string_view values(reinterpret_cast<const char*>(witness.values.data()),
                                  sizeof witness.values);
    write_whole(recording.stem() + kValuesSuffix, {&values, 1});
    tests.collected = found.ticket;
    BrokenRule broken{.time = nanoseconds_now(),
                      .description = recording.intern(started.description, true),
                      .site = started.site,
                      .step = in_graph ? step_of_tensor(recording, 0, 0, 0) : started.step,
                      .first = found.first,
                      .count = found.count,
                      .first_saved = found.first_saved,
                      .in_graph = in_graph,
                      .is_from_batch = started.is_from_batch};
    const u64 at =
        std::max(found.first - found.first_saved, broken.nearby.size() / 2) - broken.nearby.size() / 2;
    const u64 start = std::min(at, kSavedValues - broken.nearby.size());
    broken.first_nearby = found.first_saved + start;
    std::copy_n(&witness.values[start], broken.nearby.size(), broken.nearby.begin());
    ring.broken_rule = broken;
  }
  witness.rule.ticket = 0;
  std::atomic_ref(witness.rule.round).store(found.round + 1);
  return counts;
}

}  // namespace cuwhy::recorder
