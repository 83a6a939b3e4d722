#pragma once

#include "virtual_gpu/device/status.h"

namespace cuwhy::shims {

// cusparseStatus_t.
enum SparseResult : int {
  kSparseNotInitialized = 1,
  kSparseAllocationFailed = 2,
  kSparseInvalidValue = 3,
  kSparseExecutionFailed = 6,
  kSparseNotSupported = 10,
};

constexpr int sparse_result(device::Status status) {
  using device::Status;
  switch (status) {
    case Status::InitializationError:
    case Status::NoDevice:
      return kSparseNotInitialized;
    case Status::MemoryAllocation:
      return kSparseAllocationFailed;
    case Status::InvalidValue:
    case Status::InvalidResourceHandle:
      return kSparseInvalidValue;
    case Status::NotSupported:
      return kSparseNotSupported;
    default:
      return kSparseExecutionFailed;
  }
}

}  // namespace cuwhy::shims
