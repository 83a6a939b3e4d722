// GEMM and GEMV.
#include "preload/shims/blas/context.h"
#include "virtual_gpu/blas/product.h"

namespace cuwhy::shims {
namespace {

using blas::Matrix;
using blas::Product;

// An operand as the call gives it. `step` is a matrix's leading dimension or a vector's increment.
struct Given {
  u64 address;
  Type type;
  i64 step;
  i64 batch_step = 0;
};

struct Batch {
  i64 count = 1;
  bool listed = false;
};

struct Scalars {
  u64 alpha;
  u64 beta;
  Type type;
};

Matrix described(const char* name, Given given, i64 rows, i64 columns, Batch batch) {
  return {name, given.address, given.type, rows, columns, given.step, 0, given.batch_step, batch.listed};
}

Status run(Handle handle, Product product, Scalars scalars, Batch batch) {
  BlasContext context;
  CUWHY_TRY(find_context(&context, handle));
  if (product.a.type != product.b.type)
    return device::refuse_argument("needs both factors to have one type", Status::NotSupported);
  CUWHY_TRY(context.scalar(&product.alpha, "alpha", scalars.alpha, scalars.type));
  CUWHY_TRY(context.scalar(&product.beta, "beta", scalars.beta, scalars.type));
  product.d = product.c;
  product.batches = batch.count;
  return submit(product, context.stream, context.device);
}

Status gemm(Handle handle, int op_a, int op_b, i64 m, i64 n, i64 k, Given a, Given b, Given c,
            Scalars scalars, Batch batch = {}) {
  Product product;
  CUWHY_TRY(column_major(&product.a, described("matrix A", a, m, k, batch), op_a, a.step));
  CUWHY_TRY(column_major(&product.b, described("matrix B", b, k, n, batch), op_b, b.step));
  CUWHY_TRY(column_major(&product.c, described("matrix C", c, m, n, batch), blas::kPlain, c.step));
  return run(handle, product, scalars, batch);
}

Status gemv(Handle handle, int op, i64 m, i64 n, Given a, Given x, Given y, Scalars scalars,
            Batch batch = {}) {
  if (x.step == 0 || y.step == 0) return device::refuse_argument("was given an increment of 0");
  if (op != blas::kPlain) std::swap(m, n);
  Product product{.b = described("vector x", x, n, 1, batch), .c = described("vector y", y, m, 1, batch)};
  CUWHY_TRY(column_major(&product.a, described("matrix A", a, m, n, batch), op, a.step));
  // Unlike GEMM, GEMV leaves y alone when there is nothing to sum.
  return n == 0 ? Status::Success : run(handle, product, scalars, batch);
}

template <class Int, Type type>
Status gemm_plain(Handle handle, int op_a, int op_b, Int m, Int n, Int k, u64 alpha, u64 a, Int lda, u64 b,
                  Int ldb, u64 beta, u64 c, Int ldc) {
  return gemm(handle, op_a, op_b, m, n, k, {a, type, lda}, {b, type, ldb}, {c, type, ldc},
              {alpha, beta, type});
}

template <class Int, Type type>
Status gemm_listed(Handle handle, int op_a, int op_b, Int m, Int n, Int k, u64 alpha, u64 a, Int lda, u64 b,
                   Int ldb, u64 beta, u64 c, Int ldc, Int count) {
  return gemm(handle, op_a, op_b, m, n, k, {a, type, lda}, {b, type, ldb}, {c, type, ldc},
              {alpha, beta, type}, {count, true});
}

template <class Int, Type type>
Status gemm_strided(Handle handle, int op_a, int op_b, Int m, Int n, Int k, u64 alpha, u64 a, Int lda,
                    i64 stride_a, u64 b, Int ldb, i64 stride_b, u64 beta, u64 c, Int ldc, i64 stride_c,
                    Int count) {
  return gemm(handle, op_a, op_b, m, n, k, {a, type, lda, stride_a}, {b, type, ldb, stride_b},
              {c, type, ldc, stride_c}, {alpha, beta, type}, {count});
}

BLAS_FOUR_TYPES(gemm_v2, gemm_plain);
BLAS_FOUR_TYPES(gemmBatched, gemm_listed);
BLAS_FOUR_TYPES(gemmStridedBatched, gemm_strided);
BLAS_BOTH_WIDTHS(cublasHgemm, gemm_plain, Type::Half);
BLAS_BOTH_WIDTHS(cublasHgemmBatched, gemm_listed, Type::Half);
BLAS_BOTH_WIDTHS(cublasHgemmStridedBatched, gemm_strided, Type::Half);
BLAS_BOTH_WIDTHS(cublasCgemm3m, gemm_plain, Type::ComplexFloat);
BLAS_BOTH_WIDTHS(cublasZgemm3m, gemm_plain, Type::ComplexDouble);

template <class Int, Type scale>
Status gemm_typed(Handle handle, int op_a, int op_b, Int m, Int n, Int k, u64 alpha, u64 a, Type type_a,
                  Int lda, u64 b, Type type_b, Int ldb, u64 beta, u64 c, Type type_c, Int ldc) {
  return gemm(handle, op_a, op_b, m, n, k, {a, type_a, lda}, {b, type_b, ldb}, {c, type_c, ldc},
              {alpha, beta, scale});
}

template <class Int>
Status gemm_ex(Handle handle, int op_a, int op_b, Int m, Int n, Int k, u64 alpha, u64 a, Type type_a, Int lda,
               u64 b, Type type_b, Int ldb, u64 beta, u64 c, Type type_c, Int ldc, int compute) {
  return gemm(handle, op_a, op_b, m, n, k, {a, type_a, lda}, {b, type_b, ldb}, {c, type_c, ldc},
              {alpha, beta, scale_type(compute, type_c)});
}

template <class Int>
Status gemm_listed_ex(Handle handle, int op_a, int op_b, Int m, Int n, Int k, u64 alpha, u64 a, Type type_a,
                      Int lda, u64 b, Type type_b, Int ldb, u64 beta, u64 c, Type type_c, Int ldc, Int count,
                      int compute) {
  return gemm(handle, op_a, op_b, m, n, k, {a, type_a, lda}, {b, type_b, ldb}, {c, type_c, ldc},
              {alpha, beta, scale_type(compute, type_c)}, {count, true});
}

template <class Int>
Status gemm_strided_ex(Handle handle, int op_a, int op_b, Int m, Int n, Int k, u64 alpha, u64 a, Type type_a,
                       Int lda, i64 stride_a, u64 b, Type type_b, Int ldb, i64 stride_b, u64 beta, u64 c,
                       Type type_c, Int ldc, i64 stride_c, Int count, int compute) {
  return gemm(handle, op_a, op_b, m, n, k, {a, type_a, lda, stride_a}, {b, type_b, ldb, stride_b},
              {c, type_c, ldc, stride_c}, {alpha, beta, scale_type(compute, type_c)}, {count});
}

BLAS_BOTH_WIDTHS(cublasSgemmEx, gemm_typed, Type::Float);
BLAS_BOTH_WIDTHS(cublasCgemmEx, gemm_typed, Type::ComplexFloat);
BLAS_BOTH_WIDTHS(cublasGemmEx, gemm_ex);
BLAS_BOTH_WIDTHS(cublasGemmBatchedEx, gemm_listed_ex);
BLAS_BOTH_WIDTHS(cublasGemmStridedBatchedEx, gemm_strided_ex);

template <class Int, Type type>
Status gemv_plain(Handle handle, int op, Int m, Int n, u64 alpha, u64 a, Int lda, u64 x, Int step_x, u64 beta,
                  u64 y, Int step_y) {
  return gemv(handle, op, m, n, {a, type, lda}, {x, type, step_x}, {y, type, step_y}, {alpha, beta, type});
}

template <class Int, Type in, Type out = in, Type scale = in>
Status gemv_listed(Handle handle, int op, Int m, Int n, u64 alpha, u64 a, Int lda, u64 x, Int step_x,
                   u64 beta, u64 y, Int step_y, Int count) {
  return gemv(handle, op, m, n, {a, in, lda}, {x, in, step_x}, {y, out, step_y}, {alpha, beta, scale},
              {count, true});
}

template <class Int, Type in, Type out = in, Type scale = in>
Status gemv_strided(Handle handle, int op, Int m, Int n, u64 alpha, u64 a, Int lda, i64 stride_a, u64 x,
                    Int step_x, i64 stride_x, u64 beta, u64 y, Int step_y, i64 stride_y, Int count) {
  return gemv(handle, op, m, n, {a, in, lda, stride_a}, {x, in, step_x, stride_x}, {y, out, step_y, stride_y},
              {alpha, beta, scale}, {count});
}

BLAS_FOUR_TYPES(gemv_v2, gemv_plain);
BLAS_FOUR_TYPES(gemvBatched, gemv_listed);
BLAS_FOUR_TYPES(gemvStridedBatched, gemv_strided);

#define BLAS_MIXED_GEMV(letters, in, out)                                                        \
  BLAS_BOTH_WIDTHS(cublas##letters##gemvBatched, gemv_listed, Type::in, Type::out, Type::Float); \
  BLAS_BOTH_WIDTHS(cublas##letters##gemvStridedBatched, gemv_strided, Type::in, Type::out, Type::Float)

BLAS_MIXED_GEMV(HSH, Half, Half);
BLAS_MIXED_GEMV(HSS, Half, Float);
BLAS_MIXED_GEMV(TST, Bfloat, Bfloat);
BLAS_MIXED_GEMV(TSS, Bfloat, Float);

}  // namespace
}  // namespace cuwhy::shims
