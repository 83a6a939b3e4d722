// NVML describes the whole machine, whatever CUDA_VISIBLE_DEVICES says, and does not start CUDA: programs
// ask it so that they can still fork.
#include "preload/shims/nvml.h"

#include <algorithm>

#include "core/session/options.h"
#include "preload/shims/cuda/hints.h"
#include "virtual_gpu/device/allocation.h"
#include "virtual_gpu/device/profile.h"

#define NVML(name, parameters) CUWHY_DEFINE(Api::Nvml, Nothing, name, 0, parameters)
#define NVML_IS(name, function) CUWHY_EXPORT(Api::Nvml, Nothing, name, 0, function)

namespace cuwhy::shims {
namespace {

using namespace device;

enum Result : int { kInvalidArgument = 2, kNotSupported = 3, kNotFound = 6, kTooSmall = 7, kUnknown = 999 };

constexpr Handle kFirstGpu = 0xc0de'd000;

// Unlike `give`, these record nothing.
template <class T, class Value>
Status answer(T* out, Value value) {
  return out == nullptr ? Status::InvalidValue : give(out, value);
}

Status answer_text(char* out, unsigned capacity, std::string_view text) {
  if (out == nullptr) return Status::InvalidValue;
  return capacity <= text.size() ? Status::MemoryAllocation : give_text(out, capacity, text);
}

int slot_of(Handle gpu) { return static_cast<int>(gpu - kFirstGpu); }

Status check(Handle gpu) {
  return gpu - kFirstGpu < static_cast<u64>(session::options().gpus) ? Status::Success : Status::InvalidValue;
}

NVML_IS(nvmlInit, take_hint);
NVML_IS(nvmlInit_v2, take_hint);
NVML_IS(nvmlInitWithFlags, take_hint);
NVML_IS(nvmlShutdown, take_hint);

const char* error_text(int result) {
  switch (result) {
    case 0:
      return "Success";
    case kInvalidArgument:
      return "Invalid Argument";
    case kNotSupported:
      return "Not Supported";
    case kNotFound:
      return "Not Found";
    case kTooSmall:
      return "Insufficient Size";
    default:
      return "Unknown Error";
  }
}
CUWHY_EXPORT_PLAIN(Api::Nvml, nvmlErrorString, error_text);

Status cuda_version(int* version) { return answer(version, kDriverVersion); }
NVML_IS(nvmlSystemGetCudaDriverVersion, cuda_version);
NVML_IS(nvmlSystemGetCudaDriverVersion_v2, cuda_version);
NVML(nvmlSystemGetDriverVersion, (char* out, unsigned capacity)) {
  return answer_text(out, capacity, "595.00.00");
}
NVML(nvmlSystemGetNVMLVersion, (char* out, unsigned capacity)) {
  return answer_text(out, capacity, "13.595.00.00");
}

Status count(unsigned* out) { return answer(out, session::options().gpus); }
NVML_IS(nvmlDeviceGetCount, count);
NVML_IS(nvmlDeviceGetCount_v2, count);

Status by_index(unsigned index, Handle* gpu) {
  CUWHY_TRY(check(kFirstGpu + index));
  return answer(gpu, kFirstGpu + index);
}
NVML_IS(nvmlDeviceGetHandleByIndex, by_index);
NVML_IS(nvmlDeviceGetHandleByIndex_v2, by_index);

Status by_address(const char* address, Handle* gpu) {
  const int slot = address == nullptr ? -1 : slot_at_pci_address(address);
  return slot < 0 ? Status::InvalidDevice : by_index(slot, gpu);
}
NVML_IS(nvmlDeviceGetHandleByPciBusId, by_address);
NVML_IS(nvmlDeviceGetHandleByPciBusId_v2, by_address);

NVML(nvmlDeviceGetHandleByUUID, (const char* uuid, Handle* gpu)) {
  for (int slot = 0; uuid != nullptr && slot < session::options().gpus; ++slot) {
    if (uuid_text_of(slot) == uuid) return by_index(slot, gpu);
  }
  return Status::InvalidDevice;
}

Status index_of(Handle gpu, unsigned* index) {
  CUWHY_TRY(check(gpu));
  return answer(index, slot_of(gpu));
}
NVML_IS(nvmlDeviceGetIndex, index_of);
NVML_IS(nvmlDeviceGetMinorNumber, index_of);

NVML(nvmlDeviceGetName, (Handle gpu, char* out, unsigned capacity)) {
  CUWHY_TRY(check(gpu));
  return answer_text(out, capacity, profile().name());
}

NVML(nvmlDeviceGetUUID, (Handle gpu, char* out, unsigned capacity)) {
  CUWHY_TRY(check(gpu));
  return answer_text(out, capacity, uuid_text_of(slot_of(gpu)));
}

NVML(nvmlDeviceGetCudaComputeCapability, (Handle gpu, int* major, int* minor)) {
  CUWHY_TRY(check(gpu));
  CUWHY_TRY(answer(major, profile().arch / 10));
  return answer(minor, profile().arch % 10);
}

struct PciInfo {
  std::array<char, 16> short_address;
  u32 domain, bus, device, device_id, subsystem_id;
  std::array<char, 32> address;
};

NVML(nvmlDeviceGetPciInfo_v3, (Handle gpu, PciInfo* out)) {
  CUWHY_TRY(check(gpu));
  PciInfo info{.bus = static_cast<u32>(pci_bus_of(slot_of(gpu)))};
  const std::string address = pci_address_of(slot_of(gpu));
  address.copy(info.short_address.data(), address.size());
  ("0000" + address).copy(info.address.data(), info.address.size() - 1);
  return answer(out, info);
}

// Each process has the virtual GPUs to itself.
u64 free_on(Handle gpu) {
  if (!has_started() || in_forked_child()) return profile().memory;
  const std::lock_guard lock(machine().mutex);
  const auto& gpus = machine().gpus;
  const auto found = std::ranges::find(gpus, slot_of(gpu), &Gpu::slot);
  return found == gpus.end() ? profile().memory : free_bytes(static_cast<int>(found - gpus.begin()));
}

struct Memory {
  u64 total, free, used;
};

struct MemoryV2 {
  u32 version;
  u64 total, reserved, free, used;
};

NVML(nvmlDeviceGetMemoryInfo, (Handle gpu, Memory* out)) {
  CUWHY_TRY(check(gpu));
  const u64 free = free_on(gpu);
  return answer(out, Memory{profile().memory, free, profile().memory - free});
}

NVML(nvmlDeviceGetMemoryInfo_v2, (Handle gpu, MemoryV2* out)) {
  Memory memory{};
  CUWHY_TRY(nvmlDeviceGetMemoryInfo_0(gpu, &memory));
  return answer(out, MemoryV2{out == nullptr ? 0 : out->version, memory.total, 0, memory.free, memory.used});
}

NVML(nvmlDeviceGetUtilizationRates, (Handle gpu, std::array<u32, 2>* rates)) {
  CUWHY_TRY(check(gpu));
  return answer(rates, std::array<u32, 2>{});
}

Status no_processes(Handle gpu, unsigned* count) {
  CUWHY_TRY(check(gpu));
  return answer(count, 0);
}
NVML_IS(nvmlDeviceGetComputeRunningProcesses, no_processes);
NVML_IS(nvmlDeviceGetComputeRunningProcesses_v2, no_processes);
NVML_IS(nvmlDeviceGetComputeRunningProcesses_v3, no_processes);

}  // namespace

int nvml_result(Status status) {
  switch (status) {
    case Status::InvalidValue:
      return kInvalidArgument;
    case Status::NotSupported:
      return kNotSupported;
    case Status::InvalidDevice:
      return kNotFound;
    case Status::MemoryAllocation:
      return kTooSmall;
    default:
      return kUnknown;
  }
}

}  // namespace cuwhy::shims
