#include "preload/shims/entry.h"

#include <cstring>

#include "core/session/journal.h"
#include "preload/shims/blas/status.h"
#include "preload/shims/nvml.h"
#include "preload/shims/sparse/status.h"

namespace cuwhy::shims {
namespace {

const Entry* first_entry = nullptr;

int driver_result(Status status) {
  switch (status) {
#define CUWHY_ROW(name, number, driver_name, driver_number, text) \
  case Status::name:                                              \
    return driver_number;
    CUWHY_STATUSES(CUWHY_ROW)
#undef CUWHY_ROW
    default:
      return static_cast<int>(status);
  }
}

}  // namespace

Entry::Entry(Api api, const char* name, int since, Function function, Function per_thread_function) noexcept
    : api(api),
      name(name),
      since(since),
      function(function),
      per_thread_function(per_thread_function),
      next(first_entry) {
  first_entry = this;
}

Function find_entry(Api api, int major, std::string_view name) {
  const bool per_thread = name.ends_with("_ptsz") || name.ends_with("_ptds");
  if (per_thread) name.remove_suffix(std::strlen("_ptsz"));
  const Entry* newest = nullptr;
  for (const Entry* entry = first_entry; entry != nullptr; entry = entry->next) {
    if (entry->api != api || entry->since > major || entry->name != name) continue;
    if (newest == nullptr || entry->since > newest->since) newest = entry;
  }
  if (newest == nullptr) return nullptr;
  return per_thread ? newest->per_thread_function : newest->function;
}

int result_for(Api api, Status status) {
  if (!failed(status)) return 0;
  if (api == Api::Blas) return blas_result(status);
  if (api == Api::Sparse) return sparse_result(status);
  if (api == Api::Nvml) return nvml_result(status);
  if (api == Api::Driver) return driver_result(status);
  if (status != Status::NotReady) device::this_thread().last_error = status;
  return static_cast<int>(status);
}

Status internal_failure(const char* call, const char* what) noexcept {
  try {
    session::log(Unchecked{.name = call,
                           .reason = fmt::format("cuwhy itself failed: {}", what),
                           .help = "please report it, with this message",
                           .skipped_work = true});
  } catch (const std::exception&) {
    return Status::MemoryAllocation;
  }
  return Status::Unknown;
}

Status give_text(char* out, i64 capacity, std::string_view text) {
  if (out == nullptr || capacity <= 0) return device::refuse_argument("was given no room for its result");
  out[text.copy(out, capacity - 1)] = '\0';
  return Status::Success;
}

}  // namespace cuwhy::shims
