#include "preload/recorder/sites.h"

#include <dlfcn.h>
#include <unistd.h>
#include <unwind.h>

#include <algorithm>
#include <bit>
#include <climits>
#include <span>
#include <vector>

#include "preload/python_frames/autograd_nodes.h"
#include "preload/python_frames/context.h"
#include "preload/recorder/objects.h"
#include "preload/recorder/site_cache.h"

namespace cuwhy::recorder {
namespace {

constexpr size_t kDeepest = 64;
// An operator may lie beyond the frames of a kernel that is written in Python.
constexpr size_t kDeepestUnderPython = 512;

struct ReturnAddress {
  u64 slot;  // On the stack.
  u64 value;

  bool is_in_place() const { return *pointer_to<u64>(slot) == value; }
};

// For each of autograd's latest nodes: the low half of its number plus 1, above the site that made it.
constinit std::array<std::atomic<u64>, python::kRememberedNodes> makers{};
// Numbers rise in the forward pass and fall in the backward, and the table is too large to stay cached.
constexpr u64 kNodesAhead = 16;

std::atomic<u64>& maker_of(u64 node) { return makers[node % makers.size()]; }
u64 tag_of(u64 node) { return static_cast<u32>(node + 1); }

void note_maker(Text site) {
  const auto node = python::take_new_node();
  if (!node) return;
  __builtin_prefetch(&maker_of(*node + kNodesAhead));
  // A number that two threads have used names no line.
  const bool is_used = maker_of(*node).load(std::memory_order_relaxed) >> 32 == tag_of(*node);
  maker_of(*node).store(tag_of(*node) << 32 | (is_used ? 0 : site), std::memory_order_relaxed);
}

Text maker_of_running_node() {
  const auto node = python::running_node();
  if (!node) return 0;
  __builtin_prefetch(&maker_of(*node - kNodesAhead));
  const u64 maker = maker_of(*node).load(std::memory_order_relaxed);
  return maker >> 32 == tag_of(*node) ? static_cast<Text>(maker) : 0;
}

// All that tells one site from another, but for the return addresses.
struct SiteKey {
  u64 depth;
  u64 python = python::stack_digest();
  Text forward = maker_of_running_node();

  u64 key(const Work& work) const {
    return digest_with(digest_with(digest_with(python, forward), depth), work.kernel.identity);
  }
};

// The return addresses above `depth`, innermost first.
std::vector<ReturnAddress> unwind(u64 depth, size_t most) {
  struct Walk {
    u64 depth;
    size_t most;
    std::vector<ReturnAddress> chain;
  } walk{depth, most};
  walk.chain.reserve(most);
  _Unwind_Backtrace(
      [](_Unwind_Context* context, void* state) {
        auto& [depth, most, chain] = *static_cast<Walk*>(state);
        const ReturnAddress found{_Unwind_GetCFA(context) - sizeof(u64), _Unwind_GetIP(context)};
        if (found.slot < depth) return _URC_NO_REASON;
        if (found.value == 0 || !found.is_in_place()) return _URC_END_OF_STACK;
        chain.push_back(found);
        return chain.size() < most ? _URC_NO_REASON : _URC_END_OF_STACK;
      },
      &walk);
  return std::move(walk.chain);
}

// Its native frames say nothing that Python's own do not.
const Object& interpreter() {
  static const Object object = object_at(address_of(dlsym(RTLD_DEFAULT, "PyCode_Type")));
  return object;
}

std::string path_of(const Object& object) {
  if (*object.path != '\0') return object.path;
  std::string path(PATH_MAX, '\0');
  path.resize(std::max<ssize_t>(readlink("/proc/self/exe", path.data(), path.size()), 0));
  return path;
}

std::vector<SiteFrame> frames_of(Recording& recording, const SharedStack& python,
                                 std::span<const ReturnAddress> chain) {
  std::vector<SiteFrame> frames;
  if (python) {
    for (const Frame& frame : *python) {
      const Location& at = frame.location;
      frames.push_back({0, 0, recording.intern(at.file), recording.intern(at.function), at.line, at.column,
                        at.end_column});
    }
    return frames;
  }
  for (const ReturnAddress& address : chain) {
    const Object object = object_at(address.value);
    if (object.end == 0 || own_object().holds(address.value)) continue;
    frames.push_back({address.value - 1 - object.base, recording.intern(path_of(object))});
  }
  return frames;
}

Text intern_site(Recording& recording, const Site& site, const std::vector<SiteFrame>& frames) {
  std::string bytes(reinterpret_cast<const char*>(&site), sizeof site);
  for (const SiteFrame& frame : frames) {
    const Text text = recording.intern_object(frame);
    bytes.append(reinterpret_cast<const char*>(&text), sizeof text);
  }
  const Text whole = recording.intern(bytes);
  return whole != 0 ? whole : recording.intern(bytes.substr(0, sizeof site), true);
}

// Under Python, native frames only give the operator's name, so its frame and its callers' are enough.
std::span<const ReturnAddress> around_operator(std::span<const ReturnAddress> chain) {
  std::vector<void*> addresses;
  for (const ReturnAddress& address : chain) addresses.push_back(std::bit_cast<void*>(address.value));
  if (const auto at = python::outermost_operator(addresses))
    return chain.subspan(*at, std::min(chain.size() - *at, site_cache::kNearSlots));
  return {chain.begin(), std::ranges::find_if(chain, [](const ReturnAddress& each) {
            return interpreter().holds(each.value);
          })};
}

}  // namespace

std::optional<Text> known_site_of(const Recording& recording, const Work& work) {
  const SiteKey now{address_of(&work)};
  const std::optional<Text> site = site_cache::find(recording, now.key(work), now.depth);
  if (site && now.python != 0) note_maker(*site);
  return site;
}

Text site_of(Recording& recording, const Work& work) {
  if (const std::optional<Text> site = known_site_of(recording, work)) return *site;
  const SiteKey now{address_of(&work)};
  const SharedStack python = python::current_stack();
  const std::vector<ReturnAddress> chain =
      unwind(now.depth, now.python != 0 ? kDeepestUnderPython : kDeepest);
  const python::Operator running = now.python != 0 ? python::current_operator() : python::Operator{};
  const Text site =
      intern_site(recording,
                  {work.kind, recording.intern(work.kernel.name, true), recording.intern(running.name, true),
                   recording.intern(running.phase, true), now.forward},
                  frames_of(recording, python, now.python != 0 ? std::span<const ReturnAddress>() : chain));
  if (now.python != 0) note_maker(site);
  std::vector<u32> slots;
  for (const ReturnAddress& address : now.python != 0 ? around_operator(chain) : chain)
    slots.push_back(static_cast<u32>(address.slot - now.depth));
  // The thread that this one works for may have changed meanwhile.
  if (python::stack_digest() == now.python) site_cache::add(recording, now.key(work), now.depth, slots, site);
  return site;
}

Text host_site(Recording& recording) { return site_of(recording, named_work(Kind::Host, "", 0)); }

}  // namespace cuwhy::recorder
