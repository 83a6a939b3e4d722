// What python/cuwhy/native/recorder.py calls through ctypes.
#include <fmt/core.h>

#include <cstring>

#include "preload/python_frames/attach.h"
#include "preload/python_frames/autograd_nodes.h"
#include "preload/python_frames/context.h"
#include "preload/recorder/batches.h"
#include "preload/recorder/capture.h"
#include "preload/recorder/guard/gaps.h"
#include "preload/recorder/objects.h"
#include "preload/recorder/planned_calls.h"
#include "preload/recorder/rule_tests.h"
#include "preload/recorder/watch.h"

namespace cuwhy::recorder {
namespace {

template <class Work>
auto unless_it_fails(Work work) noexcept -> decltype(work()) try {
  return work();
} catch (const std::exception&) {
  return decltype(work())();
}

struct Probe {
  const void* packed;
  const char* description;
  int device;
  u32 parameter;
};

RuleTest unpack(const void* packed) {
  RuleTest test{};
  std::memcpy(&test, packed, sizeof test);
  return test;
}

}  // namespace

CUWHY_INTERPOSED bool cuwhy_recorder_attach(const python::Layout* layout, const char* own_folder) noexcept {
  return unless_it_fails([&] { return python::attach(*layout, own_folder); });
}

CUWHY_INTERPOSED void cuwhy_recorder_detach() noexcept { python::detach(); }
CUWHY_INTERPOSED void cuwhy_recorder_enter_backward() noexcept { unless_it_fails(python::enter_backward); }
CUWHY_INTERPOSED void cuwhy_recorder_leave_backward() noexcept { python::leave_backward(); }
CUWHY_INTERPOSED python::LentStack* cuwhy_recorder_lend_stack() noexcept {
  return unless_it_fails(python::lend_stack);
}
CUWHY_INTERPOSED void cuwhy_recorder_take_stack(python::LentStack* lent) noexcept {
  python::take_stack(lent);
}

CUWHY_INTERPOSED void cuwhy_recorder_name_operators(const char* names) noexcept {
  unless_it_fails([&] { python::name_operators(names); });
}

// Frame `index` of the calling thread's stack, as "line:function:file"; null past the outermost.
CUWHY_INTERPOSED const char* cuwhy_recorder_frame(u64 index) noexcept {
  return unless_it_fails([&]() -> const char* {
    thread_local std::string kept;
    const SharedStack stack = python::current_stack();
    if (!stack || index >= stack->size()) return nullptr;
    const Location& place = (*stack)[index].location;
    kept = fmt::format("{}:{}:{}", place.line, place.function, place.file);
    return kept.c_str();
  });
}

// Starts the recording. Returns the path of its files, without a suffix; null if there are none.
CUWHY_INTERPOSED const char* cuwhy_recorder_start(const char* interpreter) noexcept {
  Recording* recording = Recording::get();
  if (recording == nullptr) return nullptr;
  recording->ring().python = unless_it_fails([&] { return recording->intern(interpreter, true); });
  return recording->stem().c_str();
}

CUWHY_INTERPOSED void cuwhy_recorder_follow_autograd(u64 (*next_number)(), void (*current_node)(void*),
                                                     u64 number_offset) noexcept {
  python::follow_nodes({next_number, current_node, number_offset});
}

CUWHY_INTERPOSED u64 cuwhy_recorder_test_rule(const void* packed, const char* description, int device,
                                              Handle stream, u64 values, u64 mask) noexcept {
  Recording* recording = Recording::get();
  if (recording == nullptr || recording->is_frozen() || values == 0) return 0;
  RuleTest test = unpack(packed);
  test.values = values;
  test.mask = mask;
  return unless_it_fails(
      [&] { return start_rule_test(*recording, test, device, explicit_stream(stream, false), description); });
}

// Returns the function to put in the place of `in_python`'s, or null.
CUWHY_INTERPOSED BoxedKernel::Function* cuwhy_recorder_intercept(const TorchFunctions* torch,
                                                                 const BoxedKernel* in_python,
                                                                 const BoxedKernel* own,
                                                                 const char* dependences) noexcept {
  return unless_it_fails([&] { return intercept(*torch, *in_python, *own, dependences); }) ? planned_kernel
                                                                                           : nullptr;
}

// `probes` is null if there is no plan.
CUWHY_INTERPOSED void cuwhy_recorder_remember_plan(const void* functor, const Probe* probes,
                                                   u64 count) noexcept {
  unless_it_fails([&] {
    std::vector<PlannedTest> plan;
    for (const Probe& each : std::span(probes, count))
      plan.push_back({unpack(each.packed), each.description, each.device, each.parameter});
    remember_plan(functor, probes != nullptr ? std::optional(std::move(plan)) : std::nullopt);
  });
}

CUWHY_INTERPOSED void cuwhy_recorder_withdraw_test(u64 ticket) noexcept {
  Recording* recording = Recording::get();
  if (recording != nullptr && !recording->is_frozen())
    unless_it_fails([&] { withdraw_rule_test(*recording, ticket); });
}

CUWHY_INTERPOSED void cuwhy_recorder_suspect_rule(const char* description) noexcept {
  Recording* recording = Recording::get();
  if (recording != nullptr && !recording->is_frozen())
    unless_it_fails([&] { suspect_rule(*recording, description); });
}

// How much of a batch is copied at once, the manifest included.
CUWHY_INTERPOSED u64 cuwhy_recorder_batch_bytes() noexcept { return kBatchBytes; }

// Returns its step. The first `pieces` of the ranges are its data, and the others are the program's tensors.
CUWHY_INTERPOSED u64 cuwhy_recorder_keep_batch(const char* manifest, const Range* ranges, u64 pieces,
                                               u64 count) noexcept {
  Recording* recording = Recording::get();
  if (recording == nullptr) return 0;
  return unless_it_fails([&] {
    std::vector<std::string_view> views;
    for (const Range& piece : std::span(ranges, pieces))
      views.emplace_back(pointer_to<char>(piece.address), piece.size);
    return keep_batch(*recording, manifest, std::move(views), {ranges + pieces, ranges + count});
  });
}

CUWHY_INTERPOSED bool cuwhy_recorder_is_batch_kept(u64 step) noexcept {
  Recording* recording = Recording::if_started();
  return recording != nullptr && unless_it_fails([&] { return is_batch_kept(*recording, step); });
}

CUWHY_INTERPOSED bool cuwhy_recorder_is_frozen() noexcept {
  const Recording* recording = Recording::if_started();
  return recording != nullptr && recording->is_frozen();
}

CUWHY_INTERPOSED void cuwhy_recorder_assume_peer_access() noexcept { after_granting_peers(0); }

CUWHY_INTERPOSED u64 cuwhy_recorder_step() noexcept {
  const Recording* recording = Recording::if_started();
  return recording != nullptr ? recording->ring().step : 0;
}

CUWHY_INTERPOSED void cuwhy_recorder_set_block_lister(BlockLister lister) noexcept {
  set_block_lister(lister);
}

CUWHY_INTERPOSED void cuwhy_recorder_set_tensor_namer(TensorNamer namer) noexcept { set_tensor_namer(namer); }

// Of the faults that the job outlives: an overrun into a red zone, and a bad value.
CUWHY_INTERPOSED int cuwhy_recorder_count_silent_faults() noexcept {
  const Recording* recording = Recording::if_started();
  if (recording == nullptr) return 0;
  look_for_evidence();
  return (recording->ring().overrun.time != 0 ? 1 : 0) + (recording->ring().broken_rule.time != 0 ? 1 : 0);
}

CUWHY_INTERPOSED void cuwhy_recorder_look_for_fault() noexcept { look_for_fault(); }

// Before the interpreter frees its objects.
CUWHY_INTERPOSED void cuwhy_recorder_finish() noexcept {
  note_exit();
  set_block_lister(nullptr);
  set_tensor_namer(nullptr);
  if (Recording* recording = Recording::if_started()) unless_it_fails([&] { drop_batches(*recording); });
}

}  // namespace cuwhy::recorder
