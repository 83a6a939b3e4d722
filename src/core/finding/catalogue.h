// The stable names of what happened (codes) and of why (causes).
#pragma once

#include <array>
#include <string_view>

#include "core/support/integers.h"

namespace cuwhy {

enum class Code : u8 {
  OutOfBounds,
  UseAfterFree,
  InvalidFree,
  Misaligned,
  InvalidPointer,
  DeviceAssert,
  InvalidLaunch,
  AbsurdAllocation,
  OutOfMemory,
  BadArgument,
  Hang,
  UninitializedRead,
  DataRace,
  BarrierDivergence,
  StreamRace,
  GpuFault,
  Environment,
  BadLabel,
  LoggedError,
  NotFinite,
  Leak,
};

inline constexpr auto kCodeNames = std::to_array<std::string_view>({
    "out-of-bounds", "use-after-free",     "invalid-free",      "misaligned",         "invalid-pointer",
    "device-assert", "invalid-launch",     "absurd-allocation", "out-of-memory",      "bad-argument",
    "hang",          "uninitialized-read", "data-race",         "barrier-divergence", "stream-race",
    "gpu-fault",     "environment",        "bad-label",         "logged-error",       "not-finite",
    "leak",
});

enum class CauseId : u8 {
  LabelOutOfRange,
  IndexOutOfRange,
  ValueOutOfDomain,
  WrongDevice,
  BadLayout,
  EmptyInput,
  LaunchLimits,
  Int32Overflow,
  CorruptSize,
  KernelBug,
  OutOfMemory,
  StreamLifetime,
  ArchNotBuilt,
  DriverTooOld,
  VersionMismatch,
  KnownFrameworkBug,
  DistributedSetup,
  ForkAfterInit,
  Hardware,
};

inline constexpr auto kCauseNames = std::to_array<std::string_view>({
    "label-out-of-range",  "index-out-of-range", "value-out-of-domain", "wrong-device",   "bad-layout",
    "empty-input",         "launch-limits",      "int32-overflow",      "corrupt-size",   "kernel-bug",
    "out-of-memory",       "stream-lifetime",    "arch-not-built",      "driver-too-old", "version-mismatch",
    "known-framework-bug", "distributed-setup",  "fork-after-init",     "hardware",
});

std::string_view name_of(Code code);
std::string_view name_of(CauseId cause);

}  // namespace cuwhy
