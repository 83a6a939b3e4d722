#include "preload/recorder/forwarding.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "preload/recorder/objects.h"

namespace cuwhy::recorder {
namespace {

// These lists only grow at their heads, so they need no lock, which `fork` could catch held.
struct Caller {
  Object object;
  std::string path;
  std::atomic<bool> unloaded = false;
  Caller* next = nullptr;
};

std::atomic<Caller*> callers = nullptr;
std::atomic<bool> has_unloaded = false;

// A binary's pages in one word, so that threads need no lock to share it: the first, and how many.
constexpr int kPageBits = 12;
constexpr int kCountBits = 20;
constexpr u64 kMostPages = (u64{1} << kCountBits) - 1;

u64 pages_of(const Object& object) {
  const u64 first = object.begin >> kPageBits;
  return first << kCountBits | std::min(((object.end - 1) >> kPageBits) - first + 1, kMostPages);
}

bool is_in(u64 pages, u64 address) {
  return (address >> kPageBits) - (pages >> kCountBits) < (pages & kMostPages);
}

template <class Node, class Head>
Node* push(std::atomic<Head*>& head, Node* node) {
  node->next = head.load();
  while (!head.compare_exchange_weak(node->next, node)) {
  }
  return node;
}

std::pair<const Caller*, bool> caller_at(u64 address) {
  Object object = object_at(address);
  if (object.end == 0) object = {.begin = address, .end = address + 1, .path = "?"};
  for (Caller* known = callers; known != nullptr; known = known->next) {
    if (known->unloaded || known->object.end <= object.begin || object.end <= known->object.begin) continue;
    if (known->object.begin == object.begin && known->path == object.path) return {known, false};
    has_unloaded = known->unloaded = true;
  }
  return {push(callers, new Caller{object, object.path}), true};
}

void* unless_ours(void* function) { return own_object().holds(address_of(function)) ? nullptr : function; }

// In that binary, or in those that it depends on.
void* find_from(const std::string& path, const char* name) {
  void* binary = path.empty() ? nullptr : dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (binary == nullptr) return nullptr;
  void* function = unless_ours(dlsym(binary, name));
  dlclose(binary);
  return function;
}

// The loader's order: the global libraries that have the version asked for, then the caller's own.
void* find_as_loader(const Caller& caller, const char* name) {
  const std::vector<const char*> versions = cuda_versions_needed(caller.object);
  for (const char* version : versions) {
    if (void* function = dlvsym(RTLD_NEXT, name, version)) return function;
  }
  void* global = dlsym(RTLD_NEXT, name);
  if (versions.empty() && global != nullptr) return global;
  void* own = find_from(caller.path, name);
  return own != nullptr ? own : global;
}

// After a tail call, the return address is in a binary that knows nothing of CUDA.
void* find_anywhere(const char* name) {
  for (const std::string& path : loaded_paths()) {
    if (void* function = find_from(path, name)) return function;
  }
  return nullptr;
}

}  // namespace

struct Forward::Binding {
  const Caller* caller;
  void* function;
  const Binding* next = nullptr;
};

void* Forward::sole_target(u64 caller) const noexcept {
  return (is_in(latest_callers_[0], caller) || is_in(latest_callers_[1], caller)) && !has_unloaded &&
                 !has_several_
             ? sole_function_.load()
             : nullptr;
}

const Forward::Binding* Forward::binding_of(u64 caller) const {
  for (const Binding* binding = bindings_; binding != nullptr; binding = binding->next) {
    if (binding->caller->object.holds(caller) && !binding->caller->unloaded) return binding;
  }
  return nullptr;
}

void* Forward::look_up(u64 caller, bool anywhere) noexcept try {
  const Caller* from = caller_at(caller).first;
  void* function = find_as_loader(*from, name_);
  if (function == nullptr && anywhere) function = find_anywhere(name_);
  if (function != nullptr) {
    // We keep its address, so it must stay.
    const char* library = object_at(address_of(function)).path;
    if (*library != '\0') dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
    void* first = nullptr;
    if (!sole_function_.compare_exchange_strong(first, function) && first != function) has_several_ = true;
    push(bindings_, new Binding{from, function});
  }
  dlerror();
  return function;
} catch (const std::exception&) {
  return dlsym(RTLD_NEXT, name_);
}

void* Forward::find_target(u64 caller) noexcept {
  const Binding* binding = binding_of(caller);
  if (binding == nullptr) return look_up(caller, true);
  if (!has_several_ && !has_unloaded)
    latest_callers_[1] = latest_callers_[0].exchange(pages_of(binding->caller->object));
  return binding->function;
}

void Forward::bind(u64 caller) noexcept {
  if (binding_of(caller) == nullptr) look_up(caller, false);
}

bool note_loaded(u64 caller) noexcept try { return caller_at(caller).second; } catch (const std::exception&) {
  return false;
}

}  // namespace cuwhy::recorder
