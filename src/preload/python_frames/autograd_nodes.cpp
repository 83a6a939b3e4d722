#include "preload/python_frames/autograd_nodes.h"

#include <atomic>
#include <cstring>
#include <memory>

#include "preload/python_frames/attach.h"
#include "preload/python_frames/native_frames.h"

namespace cuwhy::python {
namespace {

constinit Autograd autograd;
constinit std::atomic<bool> is_followed = false;
constinit std::atomic<bool> can_release_nodes = true;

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
[[gnu::cold]] bool counts_where_expected(u8* node) {
  const u32 before = references_to(node);
  NodePointer again;
  autograd.current_node(&again);
  if (references_to(node) != before + 1) return false;
  --references_to(node);
  return true;
}

}  // namespace

void follow_nodes(const Autograd& functions) {
  if (is_followed) return;
  autograd = functions;
  is_followed = true;
}

std::optional<u64> take_new_node() {
  if (!is_followed) return std::nullopt;
  static constinit thread_local u64 taken = 0;
  const u64 next = autograd.next_number();
  if (next == taken) return std::nullopt;
  taken = next;
  return next - 1;
}

std::optional<u64> running_node() {
  if (!is_followed || !can_release_nodes || !(is_in_backward() || is_autograd_thread())) return std::nullopt;
  // Empty, it has the bytes of either kind of pointer.
  std::shared_ptr<u8> shared;
  autograd.current_node(&shared);
  NodePointer current;
  std::memcpy(static_cast<void*>(&current), static_cast<const void*>(&shared), sizeof current);
  if (current.node == nullptr) return std::nullopt;
  u64 number = 0;
  std::memcpy(&number, current.node + autograd.number_offset, sizeof number);
  if (current.owner != nullptr) return number;
  static const bool can_release = can_release_nodes = counts_where_expected(current.node);
  if (can_release) --references_to(current.node);
  return number;
}

}  // namespace cuwhy::python
