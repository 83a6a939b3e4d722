// The entry points that we implement. A stub library asks for each by name when it is first called.
#pragma once

#include <exception>
#include <string_view>

#include "virtual_gpu/device/handles.h"
#include "virtual_gpu/device/machine.h"

namespace cuwhy::shims {

using device::Handle;
using device::Needs;
using device::Status;

enum class Api : u8 { Runtime, Driver, Blas, Sparse, Nvml, Nvrtc, Cupti };

constexpr bool has_streams(Api api) { return api == Api::Runtime || api == Api::Driver; }

using Function = void (*)();

// Constructing one adds it to the list.
struct Entry {
  Entry(Api api, const char* name, int since, Function function, Function per_thread_function) noexcept;

  Api api;
  const char* name;
  int since;  // The major version that gave the name this signature.
  Function function;
  Function per_thread_function;  // For the name with _ptsz or _ptds, whose stream 0 is the thread's own.
  const Entry* next;
};

// Null if we lack it.
Function find_entry(Api api, int major, std::string_view name);

// Turns a status into the API's own kind. The runtime also keeps it as the thread's last error.
int result_for(Api api, Status status);

Status internal_failure(const char* call, const char* what) noexcept;

template <Api api, Needs needs, const char* name, auto function, bool per_thread_stream>
struct Guarded;

template <Api api, Needs needs, const char* name, class... Args, Status (*function)(Args...),
          bool per_thread_stream>
struct Guarded<api, needs, name, function, per_thread_stream> {
  static int call(Args... args) noexcept {
    try {
      const device::Call span(name, needs, per_thread_stream);
      return result_for(api, span.may_proceed() ? function(args...) : span.status());
    } catch (const std::exception& failure) {
      return result_for(api, internal_failure(name, failure.what()));
    }
  }
};

template <class Signature>
Function erased(Signature* function) {
  return reinterpret_cast<Function>(function);
}

// Stores a call's result, unless the program gave no place for it.
template <class T, class Value>
Status give(T* out, Value value) {
  if (out == nullptr) return device::refuse_argument("was given a null pointer for its result");
  *out = static_cast<T>(value);
  return Status::Success;
}

// The same for a text, which is cut to fit.
Status give_text(char* out, i64 capacity, std::string_view text);

}  // namespace cuwhy::shims

#define CUWHY_JOIN_NOW(first, second) first##second
#define CUWHY_JOIN(first, second) CUWHY_JOIN_NOW(first, second)

#define CUWHY_EXPORT_AS(id, api, needs, name, since, function)                                             \
  constexpr char CUWHY_JOIN(id, Name)[] = #name;                                                           \
  const Entry id(                                                                                          \
      api, #name, since, erased(&Guarded<api, Needs::needs, CUWHY_JOIN(id, Name), function, false>::call), \
      erased(&Guarded<api, Needs::needs, CUWHY_JOIN(id, Name), function, has_streams(api)>::call))

// Makes `function`, which returns a Status, the entry point `name`.
#define CUWHY_EXPORT(api, needs, name, since, function) \
  CUWHY_EXPORT_AS(CUWHY_JOIN(kEntry, __COUNTER__), api, needs, name, since, function)

// The same, for a function whose body follows.
#define CUWHY_DEFINE(api, needs, name, since, parameters) \
  Status name##_##since parameters;                       \
  CUWHY_EXPORT(api, needs, name, since, name##_##since);  \
  Status name##_##since parameters

// For a function that needs no lock, does not throw and returns what it likes.
#define CUWHY_EXPORT_PLAIN(api, name, function) CUWHY_EXPORT_PLAIN_SINCE(api, name, 0, function)
#define CUWHY_EXPORT_PLAIN_SINCE(api, name, since, function) \
  const Entry CUWHY_JOIN(kEntry, __COUNTER__)(api, #name, since, erased(function), erased(function))

#define RUNTIME(needs, name, parameters) CUWHY_DEFINE(Api::Runtime, needs, name, 0, parameters)
#define RUNTIME_SINCE(since, needs, name, parameters) \
  CUWHY_DEFINE(Api::Runtime, needs, name, since, parameters)
#define RUNTIME_IS(needs, name, function) CUWHY_EXPORT(Api::Runtime, needs, name, 0, function)
#define DRIVER(needs, name, parameters) CUWHY_DEFINE(Api::Driver, needs, name, 0, parameters)
#define DRIVER_IS(needs, name, function) CUWHY_EXPORT(Api::Driver, needs, name, 0, function)
// For a call that both APIs have, with one signature.
#define BOTH_ARE(needs, runtime_name, driver_name, function) \
  RUNTIME_IS(needs, runtime_name, function);                 \
  DRIVER_IS(needs, driver_name, function)
