#include "preload/python_frames/forward_lines.h"

#include <pthread.h>

#include <atomic>
#include <cstring>
#include <mutex>
#include <vector>

namespace cuwhy::python {
namespace {

constexpr size_t kRememberedNodes = 1 << 16;

struct Entry {
  u64 number = ~u64{0};
  SharedStack stack;
};

struct State {
  Autograd autograd;
  std::mutex mutex;
  std::vector<Entry> entries = std::vector<Entry>(kRememberedNodes);
};

// Never destroyed: other threads may be in a CUDA call while the process exits.
std::atomic<State*> state = nullptr;

// It comes as a std::shared_ptr, or from later releases as a single word that only PyTorch can release.
// Then the node of a failed step stays alive.
std::optional<u64> current_number(const Autograd& autograd) {
  std::shared_ptr<const u8> node;
  autograd.current_node(&node);
  if (!node) return std::nullopt;
  u64 number = 0;
  std::memcpy(&number, node.get() + autograd.number_offset, sizeof number);
  return number;
}

}  // namespace

void follow_autograd(const Autograd& autograd) {
  if (state != nullptr) return;
  state = new State{autograd};
  const auto unlock = [] { state.load()->mutex.unlock(); };
  pthread_atfork([] { state.load()->mutex.lock(); }, unlock, unlock);
}

void note_forward_stack(const SharedStack& stack) {
  State* const known = state;
  if (known == nullptr) return;
  thread_local u64 noted = 0;
  const u64 next = known->autograd.next_number();
  if (next == noted) return;
  noted = next;
  const std::lock_guard lock(known->mutex);
  Entry& entry = known->entries[(next - 1) % kRememberedNodes];
  // Each thread counts for itself, so a number that two have used names no line.
  entry = {next - 1, entry.number == next - 1 ? nullptr : stack};
}

void add_forward_line(Finding& finding) {
  State* const known = state;
  if (known == nullptr || finding.phase != "backward" || finding.severity != Severity::Error) return;
  const auto number = current_number(known->autograd);
  if (!number) return;
  const std::lock_guard lock(known->mutex);
  const Entry& entry = known->entries[*number % kRememberedNodes];
  if (entry.number == *number && entry.stack)
    finding.related.push_back({.role = "forward", .stack = *entry.stack});
}

}  // namespace cuwhy::python
