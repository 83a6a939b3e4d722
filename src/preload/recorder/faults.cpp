#include "preload/recorder/faults.h"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "core/support/clock.h"
#include "preload/recorder/batches.h"
#include "preload/recorder/changes.h"
#include "preload/recorder/guard/sweep.h"
#include "preload/recorder/guard/zone_checks.h"
#include "preload/recorder/markers.h"
#include "preload/recorder/rule_tests.h"
#include "preload/recorder/settings.h"
#include "preload/recorder/sites.h"

namespace cuwhy::recorder {
namespace {

constinit DriverFunction query_stream("cuStreamQuery");

constexpr i64 kLongestWait = 5'000'000'000;

struct NewEvidence {
  bool overrun = false;
  bool broken_rule = false;
};

NewEvidence collect_evidence(Recording& recording) {
  NewEvidence found;
  for (const KnownContext& context : known_contexts(recording)) {
    if (context.handle == 0) break;
    Witness* witness = witness_of(recording, context.index);
    if (witness == nullptr) continue;
    // First, since it may be what has spoiled a value.
    found.overrun |= collect_overrun(recording, *witness);
    found.broken_rule |= collect_broken_rule(recording, *witness);
  }
  return found;
}

[[gnu::cold, gnu::noinline]] void save_evidence() noexcept try {
  Recording* recording = Recording::if_started();
  if (recording == nullptr || recording->is_frozen()) return;
  const NewEvidence found = collect_evidence(*recording);
  if (found.overrun || found.broken_rule) spill_batches(*recording);
  // The idle watch tells of a broken rule, once it is too late for the operator to withdraw it.
  if (found.overrun) tell_of_evidence("something wrote outside a tensor");
} catch (const std::exception&) {
  return;
}

// Until `stream` is idle and `is_busy` is false, or there is an error, or it is `deadline`.
int wait_until(i64 deadline, Handle stream, auto is_busy) {
  constexpr int kNotReady = 600;
  int result = 0;
  // The question would spoil a capture.
  if (capture_state(stream, &result) != CaptureState::None) return result;
  const OutsideCaptures outside;
  while (true) {
    result = query_stream(stream);
    const bool goes_on = result == kNotReady || (result == 0 && is_busy());
    if (!goes_on || nanoseconds_now() >= deadline) return result;
    usleep(100);
  }
}

// The program may have destroyed its streams, so their markers must tell when they are done.
void finish_launches_until(i64 deadline) {
  const Recording* recording = Recording::if_started();
  if (recording == nullptr || recording->is_frozen() || known_contexts(*recording)[0].handle == 0) return;
  const Handle context = current_context();
  const auto is_busy = [&] { return has_unfinished_launches(*recording, context); };
  after_wait("", context != 0 ? wait_until(deadline, kLegacyStream, is_busy) : 0);
}

}  // namespace

void note_fault(const char* function, int error) noexcept {
  Recording* recording = sticky_error(error) != nullptr ? Recording::get() : nullptr;
  if (recording == nullptr) return;
  // Another thread that is told of it may abort the process, so it waits until all is written.
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  if (recording->is_frozen()) return;
  Ring& ring = recording->ring();
  ring.fault.device = current_device();
  const auto freeze = [&] {
    std::atomic_ref(ring.fault.error).store(error);
    ++changes;
  };
  try {
    copy_markers(*recording);
    collect_evidence(*recording);
    ring.fault.time = nanoseconds_now();
    freeze();
    save_guarded_arguments(*recording);
    spill_batches(*recording);
    ring.fault.site = site_of(*recording, named_work(Kind::Wait, function, 0));
  } catch (const std::exception&) {
    freeze();
  }
}

void tell_of_evidence(const char* found) {
  std::fprintf(stderr, "cuwhy: in process %d, %s; the report follows when the job ends\n", getpid(), found);
}

void look_for_evidence() noexcept {
  if (has_evidence()) [[unlikely]]
    save_evidence();
}

int after_wait(const char* function, int result) noexcept {
  noticed(function, result);
  look_for_evidence();
  return result;
}

int after_copy(const char* function, int result) noexcept {
  if (Recording* recording = result == 0 ? Recording::get() : nullptr)
    std::atomic_ref(recording->ring().copies).fetch_add(1, std::memory_order_relaxed);
  return after_wait(function, result);
}

void wait_briefly(Handle stream) noexcept {
  noticed("a launch", wait_until(nanoseconds_now() + kLongestWait, stream, [] { return false; }));
}

void finish_launches(ContextChoice choice) noexcept {
  Recording* recording = Recording::if_started();
  if (recording == nullptr) return;
  const i64 deadline = nanoseconds_now() + kLongestWait;
  for (const KnownContext& context : known_contexts(*recording)) {
    if (context.handle == 0 || !choice.includes(*recording, context) || recording->is_frozen()) continue;
    const bool is_alive = is_surely_alive(context);
    if (!is_alive && context.handle != current_context()) continue;
    const InContext current(context.handle);
    if (!current) continue;
    finish_launches_until(deadline);
    if (is_alive && settings().guard_budget) sweep_before_end(*recording, context);
  }
  look_for_evidence();
}

void look_for_fault() noexcept { finish_launches_until(0); }

void watch_exit() { [[maybe_unused]] static const int registered = std::atexit(note_exit); }

void note_exit() noexcept {
  Recording* recording = Recording::if_started();
  if (recording == nullptr) return;
  const i64 deadline = nanoseconds_now() + kLongestWait;
  finish_launches({});
  // The current context may have had only work that we did not see.
  finish_launches_until(deadline);
  recording->ring().exited = true;
}

}  // namespace cuwhy::recorder
