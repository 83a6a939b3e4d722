#include "preload/recorder/sites.h"

#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>
#include <unwind.h>

#include <algorithm>
#include <climits>
#include <vector>

#include "preload/python_frames/context.h"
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

struct Known {
  u64 identity;
  u64 depth;
  SharedStack python;
  std::vector<ReturnAddress> chain;
  Text site;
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
  walk.chain.shrink_to_fit();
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

std::vector<SiteFrame> frames_of(Recording& recording, const Known& place) {
  std::vector<SiteFrame> frames;
  if (place.python) {
    for (const Frame& frame : *place.python) {
      const Location& at = frame.location;
      frames.push_back({0, 0, recording.intern(at.file), recording.intern(at.function), at.line, at.column,
                        at.end_column});
    }
    return frames;
  }
  for (const ReturnAddress& address : place.chain) {
    const Object object = object_at(address.value);
    if (object.end == 0 || own_object().holds(address.value)) continue;
    frames.push_back({address.value - 1 - object.base, recording.intern(path_of(object))});
  }
  return frames;
}

Text describe(Recording& recording, Kind kind, const char* name, const Known& place) {
  const python::Operator running = place.python ? python::current_operator() : python::Operator{};
  const Site site{kind, recording.intern(name, true), recording.intern(running.name, true),
                  recording.intern(running.phase, true)};
  std::string bytes(reinterpret_cast<const char*>(&site), sizeof site);
  for (const SiteFrame& frame : frames_of(recording, place)) {
    const Text text = recording.intern_object(frame);
    bytes.append(reinterpret_cast<const char*>(&text), sizeof text);
  }
  const Text whole = recording.intern(bytes);
  return whole != 0 ? whole : recording.intern(bytes.substr(0, sizeof site), true);
}

}  // namespace

[[gnu::noinline]] Text current_site(Recording& recording, Kind kind, const char* name, u64 identity) {
  const u64 depth = address_of(__builtin_frame_address(0));
  SharedStack python = python::current_stack();
  auto& known = own_cache(recording).known;
  const u64 hash = scramble(scramble(identity) ^ depth) ^ address_of(python.get());
  for (auto [at, end] = known.equal_range(hash); at != end; ++at) {
    const Known& place = at->second;
    if (place.identity == identity && place.depth == depth && place.python == python &&
        std::ranges::all_of(place.chain, &ReturnAddress::is_in_place)) {
      return place.site;
    }
  }
  Known place{identity, depth, python, unwind(depth, python ? interpreter() : Object{})};
  place.site = describe(recording, kind, name, place);
  return known.emplace(hash, std::move(place))->second.site;
}

}  // namespace cuwhy::recorder
