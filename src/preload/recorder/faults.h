// Saves what explains a fault as soon as there is a sign of one, before the program can abort. Nothing here
// throws, or changes what a call returns.
#pragma once

#include "preload/recorder/contexts.h"
#include "preload/recorder/driver.h"
#include "preload/recorder/recording.h"

namespace cuwhy::recorder {

// Does nothing for an error that leaves the context alive.
[[gnu::cold, gnu::noinline]] void note_fault(const char* function, int error) noexcept;

// For the result of a runtime or driver call that may be the first to tell of a fault.
inline int noticed(const char* function, int result) {
  if (result != 0) note_fault(function, result);
  return result;
}

// On standard error, since the job may go on for hours.
void tell_of_evidence(const char* found);
// Whether our own kernels have found something. It only reads host memory.
void look_for_evidence() noexcept;
// Both, for a call that waits for the GPU or asks about it.
int after_wait(const char* function, int result) noexcept;
int after_copy(const char* function, int result) noexcept;

// Notes a fault, but takes no evidence. It gives up after some seconds, since the stream may be waiting for
// this thread.
void wait_briefly(Handle stream) noexcept;

// Waits as briefly for all launches of these contexts, before their end hides a fault in them.
void finish_launches(ContextChoice choice) noexcept;
// Around a call that ends them.
int end_contexts(ContextChoice choice, auto call) {
  finish_launches(choice);
  const int result = call();
  doubt_contexts(choice);
  return result;
}
// Asks, without waiting, for a fault or an overrun that no call has shown to us.
void look_for_fault() noexcept;
// Waits for all contexts, as the process ends in an orderly way.
void note_exit() noexcept;
// Has that called at exit. Only once CUDA has started, so that it runs before CUDA's own handler.
void watch_exit();

}  // namespace cuwhy::recorder
