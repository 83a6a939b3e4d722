#include "preload/python_frames/forward_lines.h"

#include <pthread.h>

#include <atomic>
#include <cstring>
#include <mutex>
#include <vector>

#include "preload/python_frames/attach.h"
#include "preload/python_frames/native_frames.h"

namespace cuwhy::python {
namespace {

constexpr size_t kRememberedNodes = 1 << 16;

struct Entry {
  u64 number = ~u64{0};
  SharedStack stack;
};

struct State {
  Autograd autograd;
  std::atomic<bool> can_release_nodes = true;
  std::mutex mutex;
  std::vector<Entry> entries = std::vector<Entry>(kRememberedNodes);
};

// Never destroyed: other threads may be in a CUDA call while the process exits.
std::atomic<State*> state = nullptr;

// It comes as a std::shared_ptr, or from later releases as a c10::intrusive_ptr, which is a single word.
struct NodePointer {
  u8* node = nullptr;
  void* owner = nullptr;
};

// The low half of the word after its table of virtual functions. The engine holds the node too, so the count
// never falls to where PyTorch would have more to do.
std::atomic_ref<u32> references_to(u8* node) {
  return std::atomic_ref(*reinterpret_cast<u32*>(node + sizeof(void*)));
}

// Without this proof, nodes would be leaked or damaged.
bool counts_where_expected(const Autograd& autograd, u8* node) {
  const u32 before = references_to(node);
  NodePointer again;
  autograd.current_node(&again);
  if (references_to(node) != before + 1) return false;
  --references_to(node);
  return true;
}

std::optional<u64> current_number(State& known) {
  if (!known.can_release_nodes) return std::nullopt;
  // Empty, it has the bytes of either kind of pointer.
  std::shared_ptr<u8> shared;
  known.autograd.current_node(&shared);
  NodePointer current;
  std::memcpy(static_cast<void*>(&current), static_cast<const void*>(&shared), sizeof current);
  if (current.node == nullptr) return std::nullopt;
  u64 number = 0;
  std::memcpy(&number, current.node + known.autograd.number_offset, sizeof number);
  if (current.owner != nullptr) return number;
  static const bool can_release = known.can_release_nodes =
      counts_where_expected(known.autograd, current.node);
  if (can_release) --references_to(current.node);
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

SharedStack forward_stack() {
  State* const known = state;
  if (known == nullptr || !(is_in_backward() || is_autograd_thread())) return nullptr;
  const auto number = current_number(*known);
  if (!number) return nullptr;
  const std::lock_guard lock(known->mutex);
  const Entry& entry = known->entries[*number % kRememberedNodes];
  return entry.number == *number ? entry.stack : nullptr;
}

void add_forward_line(Finding& finding) {
  if (finding.phase != "backward" || finding.severity != Severity::Error) return;
  if (const SharedStack stack = forward_stack())
    finding.related.push_back({.role = "forward", .stack = *stack});
}

}  // namespace cuwhy::python
