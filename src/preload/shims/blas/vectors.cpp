// Level 1, and GEAM.
#include "virtual_gpu/blas/vectors.h"

#include "preload/shims/blas/context.h"

namespace cuwhy::shims {
namespace {

using blas::Reduction;
using blas::Sum;
using blas::vector;
using Kind = Reduction::Kind;

Status axpy_ex(Handle handle, int length, u64 alpha, Type scale, u64 x, Type type_x, int step_x, u64 y,
               Type type_y, int step_y) {
  BlasContext context;
  CUWHY_TRY(find_context(&context, handle));
  if (length <= 0) return Status::Success;
  const blas::Matrix result = vector("vector y", y, type_y, length, step_y);
  Sum sum{.a = vector("vector x", x, type_x, length, step_x), .b = result, .c = result, .beta = {1}};
  CUWHY_TRY(context.scalar(&sum.alpha, "alpha", alpha, scale));
  return submit(sum, context.stream, context.device);
}

Status scale_ex(Handle handle, int length, u64 alpha, Type scale, u64 x, Type type, int step) {
  BlasContext context;
  CUWHY_TRY(find_context(&context, handle));
  if (length <= 0 || step <= 0) return Status::Success;
  const blas::Matrix values = vector("vector x", x, type, length, step);
  Sum sum{.a = values, .c = values};
  CUWHY_TRY(context.scalar(&sum.alpha, "alpha", alpha, scale));
  return submit(sum, context.stream, context.device);
}

template <Type type>
Status axpy(Handle handle, int length, u64 alpha, u64 x, int step_x, u64 y, int step_y) {
  return axpy_ex(handle, length, alpha, type, x, type, step_x, y, type, step_y);
}

template <Type type>
Status scale(Handle handle, int length, u64 alpha, u64 x, int step) {
  return scale_ex(handle, length, alpha, type, x, type, step);
}

template <Type type>
Status copy(Handle handle, int length, u64 x, int step_x, u64 y, int step_y) {
  BlasContext context;
  CUWHY_TRY(find_context(&context, handle));
  if (length <= 0) return Status::Success;
  return submit(Sum{.a = vector("vector x", x, type, length, step_x),
                    .c = vector("vector y", y, type, length, step_y),
                    .alpha = {1}},
                context.stream, context.device);
}

template <Type type>
Status geam(Handle handle, int op_a, int op_b, int m, int n, u64 alpha, u64 a, int lda, u64 beta, u64 b,
            int ldb, u64 c, int ldc) {
  BlasContext context;
  CUWHY_TRY(find_context(&context, handle));
  Sum sum;
  CUWHY_TRY(column_major(&sum.a, {"matrix A", a, type, m, n}, op_a, lda));
  CUWHY_TRY(column_major(&sum.b, {"matrix B", b, type, m, n}, op_b, ldb));
  CUWHY_TRY(column_major(&sum.c, {"matrix C", c, type, m, n}, blas::kPlain, ldc));
  CUWHY_TRY(context.scalar(&sum.alpha, "alpha", alpha, type));
  CUWHY_TRY(context.scalar(&sum.beta, "beta", beta, type));
  return submit(sum, context.stream, context.device);
}

Status reduce(Handle handle, Reduction reduction, u64 result, Type result_type) {
  BlasContext context;
  CUWHY_TRY(find_context(&context, handle));
  reduction.result = vector("the result", result, result_type, 1, 1);
  reduction.result_on_device = context.pointer_mode == 1;
  return submit(reduction, context.stream, context.device);
}

template <bool conjugate>
Status dot_ex(Handle handle, int length, u64 x, Type type_x, int step_x, u64 y, Type type_y, int step_y,
              u64 result, Type result_type) {
  length = std::max(length, 0);
  Reduction dot{Kind::Dot, vector("vector x", x, type_x, length, step_x),
                vector("vector y", y, type_y, length, step_y)};
  dot.x.conjugate = conjugate;
  return reduce(handle, dot, result, result_type);
}

template <Type type, bool conjugate = false>
Status dot(Handle handle, int length, u64 x, int step_x, u64 y, int step_y, u64 result) {
  return dot_ex<conjugate>(handle, length, x, type, step_x, y, type, step_y, result, type);
}

template <Kind kind>
Status measure_ex(Handle handle, int length, u64 x, Type type, int step, u64 result, Type result_type) {
  return reduce(handle, {kind, vector("vector x", x, type, step > 0 ? std::max(length, 0) : 0, step)}, result,
                result_type);
}

template <Kind kind, Type type, Type result_type>
Status measure(Handle handle, int length, u64 x, int step, u64 result) {
  return measure_ex<kind>(handle, length, x, type, step, result, result_type);
}

#define BLAS_LEVEL_1(capital, small, norm_letters, type, real)                                \
  BLAS_IS(cublas##capital##axpy_v2, axpy<Type::type>);                                        \
  BLAS_IS(cublas##capital##scal_v2, scale<Type::type>);                                       \
  BLAS_IS(cublas##capital##copy_v2, copy<Type::type>);                                        \
  BLAS_IS(cublas##capital##geam, geam<Type::type>);                                           \
  BLAS_IS(cublas##norm_letters##nrm2_v2, measure<Kind::Norm, Type::type, Type::real>);        \
  BLAS_IS(cublas##norm_letters##asum_v2, measure<Kind::AbsoluteSum, Type::type, Type::real>); \
  BLAS_IS(cublasI##small##amax_v2, measure<Kind::IndexOfLargest, Type::type, Type::Int32>);   \
  BLAS_IS(cublasI##small##amin_v2, measure<Kind::IndexOfSmallest, Type::type, Type::Int32>)

BLAS_LEVEL_1(S, s, S, Float, Float);
BLAS_LEVEL_1(D, d, D, Double, Double);
BLAS_LEVEL_1(C, c, Sc, ComplexFloat, Float);
BLAS_LEVEL_1(Z, z, Dz, ComplexDouble, Double);
BLAS_IS(cublasSdot_v2, dot<Type::Float>);
BLAS_IS(cublasDdot_v2, dot<Type::Double>);
BLAS_IS(cublasCdotu_v2, dot<Type::ComplexFloat>);
BLAS_IS(cublasCdotc_v2, dot<Type::ComplexFloat, true>);
BLAS_IS(cublasZdotu_v2, dot<Type::ComplexDouble>);
BLAS_IS(cublasZdotc_v2, dot<Type::ComplexDouble, true>);
BLAS_IS(cublasDotEx, dot_ex<false>);
BLAS_IS(cublasDotcEx, dot_ex<true>);
BLAS_IS(cublasNrm2Ex, measure_ex<Kind::Norm>);
BLAS_IS(cublasAxpyEx, axpy_ex);
BLAS_IS(cublasScalEx, scale_ex);

}  // namespace
}  // namespace cuwhy::shims
