#include "preload/python_frames/forward_lines.h"

#include <pthread.h>

#include <atomic>
#include <mutex>
#include <vector>

#include "preload/python_frames/context.h"

namespace cuwhy::python {
namespace {

struct Entry {
  u64 number = ~u64{0};
  SharedStack stack;
};

struct State {
  std::mutex mutex;
  std::vector<Entry> entries = std::vector<Entry>(kRememberedNodes);
};

// Never destroyed: other threads may be in a CUDA call while the process exits.
std::atomic<State*> state = nullptr;

}  // namespace

void follow_autograd(const Autograd& autograd) {
  if (state != nullptr) return;
  follow_nodes(autograd);
  state = new State;
  const auto unlock = [] { state.load()->mutex.unlock(); };
  pthread_atfork([] { state.load()->mutex.lock(); }, unlock, unlock);
}

void note_forward_stack(const SharedStack& stack) {
  State* const known = state;
  const auto number = known != nullptr ? take_new_node() : std::nullopt;
  if (!number) return;
  const std::lock_guard lock(known->mutex);
  Entry& entry = known->entries[*number % kRememberedNodes];
  // A number that two threads have used names no line.
  entry = {*number, entry.number == *number ? nullptr : stack};
}

SharedStack forward_stack() {
  State* const known = state;
  const auto number = known != nullptr ? running_node() : std::nullopt;
  if (!number) return nullptr;
  const SharedStack here = current_stack();
  const std::lock_guard lock(known->mutex);
  const Entry& entry = known->entries[*number % kRememberedNodes];
  if (entry.number != *number || !entry.stack) return nullptr;
  return !here || may_be_forward_of(*entry.stack, *here) ? entry.stack : nullptr;
}

void add_forward_line(Finding& finding) {
  if (finding.phase != "backward" || finding.severity != Severity::Error) return;
  if (const SharedStack stack = forward_stack())
    finding.related.push_back({.role = "forward", .stack = *stack});
}

}  // namespace cuwhy::python
