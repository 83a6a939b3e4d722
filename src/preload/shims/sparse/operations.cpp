// SpMM, SpMV, and the sorts and conversions of indices that come before them.
#include "preload/shims/cuda/hints.h"
#include "preload/shims/sparse/descriptors.h"

namespace cuwhy::shims {
namespace {

using blas::Type;
using device::refuse_argument;

Status check_operation(int operation) {
  if (operation >= blas::kPlain && operation <= blas::kConjugateTranspose) return Status::Success;
  return refuse_argument(fmt::format("was given {} as an operation", operation));
}

Status check_shapes(const blas::SparseProduct& product) {
  auto [rows, inner] = std::pair(product.a.rows, product.a.columns);
  if (product.operation != blas::kPlain) std::swap(rows, inner);
  const blas::Matrix& b = product.b;
  const blas::Matrix& c = product.c;
  if (b.rows == inner && c.rows == rows && c.columns == b.columns) return Status::Success;
  return refuse_argument(fmt::format("cannot multiply {} x {} by {} x {} to give {} x {}", rows, inner,
                                     b.rows, b.columns, c.rows, c.columns));
}

template <bool of_vectors>
Status multiply(Handle handle, int operation_a, int operation_b, u64 alpha, Handle matrix_a, Handle matrix_b,
                u64 beta, Handle matrix_c, Type compute_type) {
  SparseContext context;
  SparseDescriptor a;
  DenseDescriptor b;
  DenseDescriptor c;
  CUWHY_TRY(find_described(&context, handle));
  CUWHY_TRY(find_described(&a, matrix_a));
  CUWHY_TRY(find_described(&b, matrix_b));
  CUWHY_TRY(find_described(&c, matrix_c));
  CUWHY_TRY(check_operation(operation_a));
  CUWHY_TRY(check_operation(operation_b));
  if ((a.batches != 1 && a.batches != c.batches) || (b.batches != 1 && b.batches != c.batches)) {
    return refuse_argument(
        fmt::format("was given {} batches of A and {} of B for {} of C", a.batches, b.batches, c.batches));
  }
  // One matrix serves every batch.
  if (a.batches == 1)
    a.matrix.of_rows.batch_step = a.matrix.of_columns.batch_step = a.matrix.values.batch_step = 0;
  if (b.batches == 1) b.matrix.batch_step = 0;

  blas::SparseProduct product{.a = a.matrix,
                              .operation = operation_a,
                              .b = operation_b == blas::kPlain ? b.matrix : b.matrix.transposed(),
                              .c = c.matrix,
                              .batches = c.batches};
  product.b.conjugate = operation_b == blas::kConjugateTranspose;
  product.b.name = of_vectors ? "vector x" : "matrix B";
  product.c.name = of_vectors ? "vector y" : "matrix C";
  CUWHY_TRY(check_shapes(product));
  CUWHY_TRY(take_scalar(&product.alpha, "alpha", alpha, compute_type, context.pointer_mode == 1));
  CUWHY_TRY(take_scalar(&product.beta, "beta", beta, compute_type, context.pointer_mode == 1));
  return submit(product, context.stream, context.device);
}

// The last two arguments of both, the algorithm and its workspace, change no result.
SPARSE_IS(cusparseSpMM, multiply<false>);
SPARSE(cusparseSpMV,
       (Handle handle, int operation, u64 alpha, Handle a, Handle x, u64 beta, Handle y, Type type)) {
  return multiply<true>(handle, operation, blas::kPlain, alpha, a, x, beta, y, type);
}
SPARSE_IS(cusparseSpMM_preprocess, take_hint);
SPARSE_IS(cusparseSpMV_preprocess, take_hint);

// The size is the last argument. Programs rely on a real size of 0, and then pass any pointer as the
// workspace.
template <class... Unread>
struct NoWorkspace {
  static Status size(Unread... /*arguments*/, u64* out) { return give(out, 0); }
};
SPARSE_IS(cusparseSpMM_bufferSize,
          NoWorkspace<Handle, int, int, u64, Handle, Handle, u64, Handle, Type, int>::size);
SPARSE_IS(cusparseSpMV_bufferSize,
          NoWorkspace<Handle, int, u64, Handle, Handle, u64, Handle, Type, int>::size);
SPARSE_IS(cusparseXcoosort_bufferSizeExt, NoWorkspace<Handle, int, int, int, u64, u64>::size);

template <bool by_rows>
Status sort(Handle handle, int rows, int columns, int count, u64 of_rows, u64 of_columns, u64 permutation) {
  SparseContext context;
  CUWHY_TRY(find_described(&context, handle));
  CUWHY_TRY(check_sizes({rows, columns, count}));
  blas::CoordinateSort work{{"the row indices", of_rows},
                            {"the column indices", of_columns},
                            {"the permutation", permutation},
                            count};
  if (!by_rows) std::swap(work.major, work.minor);
  return submit(work, context.stream, context.device);
}
SPARSE_IS(cusparseXcoosortByRow, sort<true>);
SPARSE_IS(cusparseXcoosortByColumn, sort<false>);

SPARSE(cusparseCreateIdentityPermutation, (Handle handle, int count, u64 out)) {
  SparseContext context;
  CUWHY_TRY(find_described(&context, handle));
  CUWHY_TRY(check_sizes({count}));
  return blas::submit_sequence({"the permutation", out}, count, context.stream, context.device);
}

template <bool compress>
Status convert(Handle handle, u64 from, int count, int rows, u64 to, int base) {
  SparseContext context;
  CUWHY_TRY(find_described(&context, handle));
  CUWHY_TRY(check_sizes({count, rows}));
  CUWHY_TRY(check_index_base(base));
  const blas::RowConversion work{{"the row indices", compress ? from : to},
                                 {"the row offsets", compress ? to : from},
                                 count,
                                 rows,
                                 base,
                                 compress};
  return submit(work, context.stream, context.device);
}
SPARSE_IS(cusparseXcoo2csr, convert<true>);
SPARSE_IS(cusparseXcsr2coo, convert<false>);

}  // namespace
}  // namespace cuwhy::shims
