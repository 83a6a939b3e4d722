// What python/cuwhy/native/recorder.py calls through ctypes.
#include <fmt/core.h>

#include "preload/python_frames/attach.h"
#include "preload/python_frames/context.h"
#include "preload/recorder/batches.h"
#include "preload/recorder/capture.h"
#include "preload/recorder/objects.h"
#include "preload/recorder/watch.h"

namespace cuwhy::recorder {
namespace {

template <class Work>
auto unless_it_fails(Work work) noexcept -> decltype(work()) try {
  return work();
} catch (const std::exception&) {
  return decltype(work())();
}

}  // namespace

CUWHY_INTERPOSED bool cuwhy_recorder_attach(const python::Layout* layout, const char* own_folder) noexcept {
  return unless_it_fails([&] { return python::attach(*layout, own_folder); });
}

CUWHY_INTERPOSED void cuwhy_recorder_detach() noexcept { python::detach(); }
CUWHY_INTERPOSED void cuwhy_recorder_enter_backward() noexcept { unless_it_fails(python::enter_backward); }
CUWHY_INTERPOSED void cuwhy_recorder_leave_backward() noexcept { python::leave_backward(); }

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

CUWHY_INTERPOSED Text cuwhy_recorder_intern(const char* text) noexcept {
  Recording* recording = Recording::get();
  return recording != nullptr ? unless_it_fails([&] { return recording->intern(text); }) : 0;
}

CUWHY_INTERPOSED void cuwhy_recorder_set_call(Text call, u32 elements) noexcept { set_call(call, elements); }

// How much of a batch is copied at once, the manifest included.
CUWHY_INTERPOSED u64 cuwhy_recorder_batch_bytes() noexcept { return kBatchBytes; }

// `pieces` has an address and a size for each.
CUWHY_INTERPOSED void cuwhy_recorder_keep_batch(const char* manifest, const u64* pieces, u64 count) noexcept {
  Recording* recording = Recording::get();
  if (recording == nullptr) return;
  unless_it_fails([&] {
    std::vector<std::string_view> views;
    for (u64 i = 0; i < count; ++i) views.emplace_back(pointer_to<char>(pieces[2 * i]), pieces[2 * i + 1]);
    keep_batch(*recording, manifest, std::move(views));
  });
}

CUWHY_INTERPOSED u64 cuwhy_recorder_step() noexcept {
  const Recording* recording = Recording::if_started();
  return recording != nullptr ? recording->ring().step : 0;
}

CUWHY_INTERPOSED void cuwhy_recorder_set_block_lister(BlockLister lister) noexcept {
  set_block_lister(lister);
}

// Before the interpreter frees its objects.
CUWHY_INTERPOSED void cuwhy_recorder_finish() noexcept {
  note_exit();
  set_block_lister(nullptr);
  unless_it_fails(drop_batches);
}

}  // namespace cuwhy::recorder
