#include "preload/recorder/sites.h"

#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>
#include <unwind.h>

#include <algorithm>
#include <bit>
#include <climits>
#include <span>
#include <vector>

#include "preload/python_frames/context.h"
#include "preload/python_frames/forward_lines.h"
#include "preload/recorder/objects.h"

namespace cuwhy::recorder {
namespace {

constexpr size_t kDeepest = 64;
constexpr size_t kMostKnown = 1 << 15;  // For each thread.

struct ReturnAddress {
  u64 slot;  // On the stack.
  u64 value;

  bool is_in_place() const { return *pointer_to<u64>(slot) == value; }
};

// Small, since a job has thousands and meets each only once a step, when it has left the processor's caches.
struct Known {
  u64 identity;
  u64 depth;
  SharedStack python;
  SharedStack forward;
  std::vector<u32> slots;  // Of its return addresses, from `depth`.
  u64 digest = 0;          // Of what they held.
  Text site = 0;

  u64 digest_now() const {
    u64 sum = 0;
    for (const u32 slot : slots) sum = std::rotl(sum, 7) + *pointer_to<u64>(depth + slot);
    return sum;
  }
};

struct Cache {
  const Recording* recording;
  std::unordered_multimap<u64, Known> known;
};

// Not a thread_local object: programs launch from static destructors, after those are gone.
Cache& own_cache(const Recording& recording) {
  static const pthread_key_t key = [] {
    pthread_key_t made{};
    pthread_key_create(&made, [](void* cache) { delete static_cast<Cache*>(cache); });
    return made;
  }();
  auto* cache = static_cast<Cache*>(pthread_getspecific(key));
  if (cache == nullptr) pthread_setspecific(key, cache = new Cache{&recording});
  if (cache->recording != &recording || cache->known.size() >= kMostKnown) *cache = {&recording};
  return *cache;
}

// The return addresses above `depth`, innermost first, up to the first that lies in `last`.
std::vector<ReturnAddress> unwind(u64 depth, const Object& last) {
  struct Walk {
    u64 depth;
    const Object& last;
    std::vector<ReturnAddress> chain;
  } walk{depth, last};
  walk.chain.reserve(kDeepest);
  _Unwind_Backtrace(
      [](_Unwind_Context* context, void* state) {
        auto& [depth, last, chain] = *static_cast<Walk*>(state);
        const ReturnAddress found{_Unwind_GetCFA(context) - sizeof(u64), _Unwind_GetIP(context)};
        if (found.slot < depth) return _URC_NO_REASON;
        if (found.value == 0 || !found.is_in_place() || last.holds(found.value)) return _URC_END_OF_STACK;
        chain.push_back(found);
        return chain.size() < kDeepest ? _URC_NO_REASON : _URC_END_OF_STACK;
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

Text describe(Recording& recording, Kind kind, const char* name, const Known& place,
              std::span<const ReturnAddress> chain) {
  const python::Operator running = place.python ? python::current_operator() : python::Operator{};
  const Text forward =
      place.forward ? intern_site(recording, {Kind::Host}, frames_of(recording, place.forward, {})) : 0;
  return intern_site(recording,
                     {kind, recording.intern(name, true), recording.intern(running.name, true),
                      recording.intern(running.phase, true), forward},
                     frames_of(recording, place.python, chain));
}

}  // namespace

[[gnu::noinline]] Text current_site(Recording& recording, Kind kind, const char* name, u64 identity) {
  const u64 depth = address_of(__builtin_frame_address(0));
  SharedStack python = python::current_stack();
  SharedStack forward = python::forward_stack();
  auto& known = own_cache(recording).known;
  const u64 hash =
      scramble(scramble(identity) ^ depth) ^ address_of(python.get()) ^ scramble(address_of(forward.get()));
  for (auto [at, end] = known.equal_range(hash); at != end; ++at) {
    const Known& place = at->second;
    if (place.identity == identity && place.depth == depth && place.python == python &&
        place.forward == forward && place.digest_now() == place.digest) {
      return place.site;
    }
  }
  const std::vector<ReturnAddress> chain = unwind(depth, python ? interpreter() : Object{});
  Known place{identity, depth, python, forward};
  place.slots.reserve(chain.size());
  for (const ReturnAddress& address : chain) place.slots.push_back(static_cast<u32>(address.slot - depth));
  place.digest = place.digest_now();
  place.site = describe(recording, kind, name, place, chain);
  return known.emplace(hash, std::move(place))->second.site;
}

Text host_site(Recording& recording) { return current_site(recording, Kind::Host, "", ~u64{0}); }

}  // namespace cuwhy::recorder
