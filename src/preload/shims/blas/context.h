// What a cublasHandle_t stands for.
#pragma once

#include "preload/shims/entry.h"
#include "virtual_gpu/blas/operand.h"

#define BLAS(name, parameters) CUWHY_DEFINE(Api::Blas, Context, name, 0, parameters)
#define BLAS_IS(name, ...) CUWHY_EXPORT(Api::Blas, Context, name, 0, (__VA_ARGS__))
// `function` is a template whose first parameter is the type of its sizes.
#define BLAS_BOTH_WIDTHS(name, function, ...)              \
  BLAS_IS(name, function<int __VA_OPT__(, ) __VA_ARGS__>); \
  BLAS_IS(name##_64, function<i64 __VA_OPT__(, ) __VA_ARGS__>)
#define BLAS_FOUR_TYPES(name, function)                          \
  BLAS_BOTH_WIDTHS(cublasS##name, function, Type::Float);        \
  BLAS_BOTH_WIDTHS(cublasD##name, function, Type::Double);       \
  BLAS_BOTH_WIDTHS(cublasC##name, function, Type::ComplexFloat); \
  BLAS_BOTH_WIDTHS(cublasZ##name, function, Type::ComplexDouble)

namespace cuwhy::shims {

using blas::Type;

struct BlasContext {
  int device = 0;
  Handle stream = 0;
  int pointer_mode = 0;  // 1: scalars are on the device.
  // Kept only to be reported back.
  int math_mode = 0;
  int atomics_mode = 0;
  int multiprocessor_target = 0;

  Status scalar(blas::Scalar* out, const char* name, u64 address, Type type) const {
    return blas::take_scalar(out, name, address, type, pointer_mode == 1);
  }
};

Status find_context(BlasContext* out, Handle handle);

// The type of alpha and beta for this cublasComputeType_t, when the result has type `result`.
Type scale_type(int compute_type, Type result);

}  // namespace cuwhy::shims
