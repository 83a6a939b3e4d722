// cuBLASLt's descriptors. A program may provide their storage, so they fit in its opaque structures.
#pragma once

#include "virtual_gpu/blas/element.h"

namespace cuwhy::shims {

struct LtLayout {
  enum Order : int { kColumnMajor, kRowMajor };

  blas::Type type{};
  int order = kColumnMajor;
  i64 rows = 0;
  i64 columns = 0;
  i64 leading_dimension = 0;
  i64 batch_step = 0;
  int batches = 1;
  int listed = 0;
  int unknown_attribute = 0;  // One that was set, and whose meaning we would miss.
};

struct LtProduct {
  enum Epilogue : int { kDefault = 1, kRelu = 2, kBias = 4, kGelu = 32 };
  static constexpr auto kTypeOfResult = static_cast<blas::Type>(-1);

  int compute_type = 0;
  blas::Type scale_type{};
  int pointer_mode = 0;
  int operation_a = 0;
  int operation_b = 0;
  int epilogue = kDefault;
  u64 bias = 0;
  i64 bias_batch_step = 0;
  blas::Type bias_type = kTypeOfResult;
  int multiprocessor_target = 0;
  i8 fast_accumulation = 0;
  int unknown_attribute = 0;
};

struct LtHeuristic {
  std::array<u64, 8> algorithm{};
  u64 workspace_bytes = 0;
  int status = 0;
  float waves = 1;
  std::array<int, 4> reserved{};
};

}  // namespace cuwhy::shims
