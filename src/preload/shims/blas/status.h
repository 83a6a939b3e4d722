#pragma once

#include "virtual_gpu/device/status.h"

namespace cuwhy::shims {

// cublasStatus_t.
enum BlasResult : int {
  kBlasNotInitialized = 1,
  kBlasAllocationFailed = 3,
  kBlasInvalidValue = 7,
  kBlasExecutionFailed = 13,
  kBlasNotSupported = 15,
};

constexpr int blas_result(device::Status status) {
  using device::Status;
  switch (status) {
    case Status::InitializationError:
    case Status::NoDevice:
    case Status::InvalidResourceHandle:
      return kBlasNotInitialized;
    case Status::MemoryAllocation:
      return kBlasAllocationFailed;
    case Status::InvalidValue:
    case Status::InvalidPitchValue:
      return kBlasInvalidValue;
    case Status::NotSupported:
      return kBlasNotSupported;
    default:
      return kBlasExecutionFailed;
  }
}

}  // namespace cuwhy::shims
