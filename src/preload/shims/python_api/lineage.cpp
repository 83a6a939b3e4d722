// What python/cuwhy/native/lineage.py calls through ctypes.
#include <nlohmann/json.hpp>

#include "core/finding/json.h"
#include "core/support/text.h"
#include "preload/shims/python_api/export.h"
#include "virtual_gpu/device/host_operators.h"

namespace cuwhy {

CUWHY_PYTHON_API u64 cuwhy_writer_at(u64 address, bool keeps) noexcept {
  return device::writer_at(address, keeps);
}

CUWHY_PYTHON_API u64 cuwhy_offset_in_allocation(u64 address) noexcept {
  const auto allocation = device::address_space().nearest(address);
  return allocation ? address - allocation->address : 0;
}

// Null once it is forgotten.
CUWHY_PYTHON_API const char* cuwhy_describe_writer(u64 number) noexcept {
  const auto writer = device::writer_numbered(number);
  if (!writer) return nullptr;
  Json json = {{"inputs", writer->inputs}, {"stack", writer->stack ? *writer->stack : Stack{}}};
  json[writer->is_kernel ? "kernel" : "operator"] = writer->is_kernel ? demangle(writer->name) : writer->name;
  return keep(json_text(json));
}

// A finding with just a message, a trail and help. Null if nothing is known.
CUWHY_PYTHON_API const char* cuwhy_non_finite_story(u64 address) noexcept {
  const std::optional<Finding> story = device::non_finite_story_at(address);
  return story ? keep(json_text(*story)) : nullptr;
}

CUWHY_PYTHON_API void cuwhy_report_non_finite_weight(u64 address) noexcept {
  device::report_non_finite_weight(address);
}

CUWHY_PYTHON_API void cuwhy_report_remaining_nans() noexcept { device::report_remaining_nans(); }

}  // namespace cuwhy
