#include "preload/shims/sparse/descriptors.h"

#include "preload/shims/sparse/status.h"

namespace cuwhy::shims {
namespace {

using blas::Type;
using device::HandleTable;
using device::refuse_argument;
using Format = blas::SparseMatrix::Format;

auto& contexts = *new HandleTable<SparseContext>("a cuSPARSE handle");
auto& sparse_matrices = *new HandleTable<SparseDescriptor>("a sparse matrix's descriptor");
auto& dense_matrices = *new HandleTable<DenseDescriptor>("a dense matrix's or vector's descriptor");

template <class T, class Work>
Status with(const HandleTable<T>& table, Handle handle, Work work) {
  const auto object = table.find(handle);
  return object ? work(*object) : Status::InvalidResourceHandle;
}

SPARSE(cusparseCreate, (Handle * out)) {
  return contexts.add(std::make_shared<SparseContext>(SparseContext{.device = device::this_thread().device}),
                      out);
}

Status destroy_context(Handle handle) { return contexts.remove(handle); }
Status destroy_sparse(Handle handle) { return sparse_matrices.remove(handle); }
Status destroy_dense(Handle handle) { return dense_matrices.remove(handle); }
CUWHY_EXPORT(Api::Sparse, Cleanup, cusparseDestroy, 0, destroy_context);
CUWHY_EXPORT(Api::Sparse, Cleanup, cusparseDestroySpMat, 0, destroy_sparse);
CUWHY_EXPORT(Api::Sparse, Cleanup, cusparseDestroyDnMat, 0, destroy_dense);
CUWHY_EXPORT(Api::Sparse, Cleanup, cusparseDestroyDnVec, 0, destroy_dense);

template <class T, T SparseContext::*field>
Status set(Handle handle, T value) {
  return with(contexts, handle, [&](SparseContext& context) { return give(&(context.*field), value); });
}

template <class T, T SparseContext::*field>
Status get(Handle handle, T* out) {
  return with(contexts, handle, [&](const SparseContext& context) { return give(out, context.*field); });
}

SPARSE_IS(cusparseSetStream, set<Handle, &SparseContext::stream>);
SPARSE_IS(cusparseGetStream, get<Handle, &SparseContext::stream>);
SPARSE_IS(cusparseSetPointerMode, set<int, &SparseContext::pointer_mode>);
SPARSE_IS(cusparseGetPointerMode, get<int, &SparseContext::pointer_mode>);

template <int number>
Status version(Handle /*handle*/, int* out) {
  return give(out, number);
}
CUWHY_EXPORT(Api::Sparse, Nothing, cusparseGetVersion, 11, version<11705>);
CUWHY_EXPORT(Api::Sparse, Nothing, cusparseGetVersion, 12, version<12510>);

const char* status_name(int status) {
  switch (status) {
    case 0:
      return "CUSPARSE_STATUS_SUCCESS";
    case kSparseNotInitialized:
      return "CUSPARSE_STATUS_NOT_INITIALIZED";
    case kSparseAllocationFailed:
      return "CUSPARSE_STATUS_ALLOC_FAILED";
    case kSparseInvalidValue:
      return "CUSPARSE_STATUS_INVALID_VALUE";
    case kSparseExecutionFailed:
      return "CUSPARSE_STATUS_EXECUTION_FAILED";
    case kSparseNotSupported:
      return "CUSPARSE_STATUS_NOT_SUPPORTED";
    default:
      return "unrecognized error code";
  }
}
CUWHY_EXPORT_PLAIN(Api::Sparse, cusparseGetErrorName, status_name);
CUWHY_EXPORT_PLAIN(Api::Sparse, cusparseGetErrorString, status_name);

Status describe_indices(blas::Indices* out, const char* name, u64 address, int type) {
  enum { k16Bits = 1, k32Bits, k64Bits };
  if (type == k16Bits) return device::unsupported("with 16-bit indices", "use 32 or 64 bits");
  if (type != k32Bits && type != k64Bits)
    return refuse_argument(fmt::format("was given {} as the type of {}", type, name));
  *out = {.name = name, .address = address, .width = type == k32Bits ? 4 : 8};
  return Status::Success;
}

template <Format format>
Status create_sparse(Handle* out, i64 rows, i64 columns, i64 count, u64 of_rows, u64 of_columns, u64 values,
                     int row_type, int column_type, int base, Type type) {
  CUWHY_TRY(check_sizes({rows, columns, count}));
  CUWHY_TRY(check_index_base(base));
  CUWHY_TRY(blas::check_type(type));
  blas::SparseMatrix matrix{.format = format,
                            .rows = rows,
                            .columns = columns,
                            .base = base,
                            .values = blas::vector("the values of matrix A", values, type, count, 1)};
  CUWHY_TRY(describe_indices(&matrix.of_rows,
                             format == Format::CompressedRows ? "the row offsets" : "the row indices",
                             of_rows, row_type));
  CUWHY_TRY(describe_indices(
      &matrix.of_columns, format == Format::CompressedColumns ? "the column offsets" : "the column indices",
      of_columns, column_type));
  return sparse_matrices.add(std::make_shared<SparseDescriptor>(SparseDescriptor{matrix}), out);
}

Status create_coo(Handle* out, i64 rows, i64 columns, i64 count, u64 of_rows, u64 of_columns, u64 values,
                  int index_type, int base, Type type) {
  return create_sparse<Format::Coordinates>(out, rows, columns, count, of_rows, of_columns, values,
                                            index_type, index_type, base, type);
}

Status create_csc(Handle* out, i64 rows, i64 columns, i64 count, u64 offsets, u64 of_rows, u64 values,
                  int offset_type, int row_type, int base, Type type) {
  return create_sparse<Format::CompressedColumns>(out, rows, columns, count, of_rows, offsets, values,
                                                  row_type, offset_type, base, type);
}

Status create_matrix(Handle* out, i64 rows, i64 columns, i64 leading_dimension, u64 values, Type type,
                     int order) {
  enum { kByColumns = 1, kByRows };
  if (order != kByColumns && order != kByRows)
    return refuse_argument(fmt::format("was given {} as the order of a matrix", order));
  if (order == kByRows && leading_dimension < columns) {
    return refuse_argument(fmt::format("was given a leading dimension of {} for rows of {} elements",
                                       leading_dimension, columns));
  }
  // An empty matrix may have a leading dimension of 0.
  if (leading_dimension == 0 && (rows == 0 || columns == 0))
    leading_dimension = std::max({rows, columns, i64{1}});
  DenseDescriptor dense;
  CUWHY_TRY(column_major(&dense.matrix, {"a matrix", values, type, rows, columns},
                         order == kByRows ? blas::kTranspose : blas::kPlain, leading_dimension));
  return dense_matrices.add(std::make_shared<DenseDescriptor>(dense), out);
}

Status create_vector(Handle* out, i64 size, u64 values, Type type) {
  CUWHY_TRY(check_sizes({size}));
  CUWHY_TRY(blas::check_type(type));
  return dense_matrices.add(
      std::make_shared<DenseDescriptor>(DenseDescriptor{blas::vector("a vector", values, type, size, 1)}),
      out);
}

#define SPARSE_CREATOR(name, function)       \
  SPARSE_IS(cusparseCreate##name, function); \
  SPARSE_IS(cusparseCreateConst##name, function)

SPARSE_CREATOR(Coo, create_coo);
SPARSE_CREATOR(Csr, create_sparse<Format::CompressedRows>);
SPARSE_CREATOR(Csc, create_csc);
SPARSE_CREATOR(DnMat, create_matrix);
SPARSE_CREATOR(DnVec, create_vector);

Status set_dense_values(Handle handle, u64 values) {
  return with(dense_matrices, handle,
              [&](DenseDescriptor& dense) { return give(&dense.matrix.address, values); });
}
SPARSE_IS(cusparseDnMatSetValues, set_dense_values);
SPARSE_IS(cusparseDnVecSetValues, set_dense_values);

SPARSE(cusparseSpMatSetValues, (Handle handle, u64 values)) {
  return with(sparse_matrices, handle,
              [&](SparseDescriptor& sparse) { return give(&sparse.matrix.values.address, values); });
}

Status set_pointers(Handle handle, u64 of_rows, u64 of_columns, u64 values) {
  return with(sparse_matrices, handle, [&](SparseDescriptor& sparse) {
    sparse.matrix.of_rows.address = of_rows;
    sparse.matrix.of_columns.address = of_columns;
    return give(&sparse.matrix.values.address, values);
  });
}
SPARSE_IS(cusparseCooSetPointers, set_pointers);
SPARSE_IS(cusparseCsrSetPointers, set_pointers);
SPARSE(cusparseCscSetPointers, (Handle handle, u64 offsets, u64 of_rows, u64 values)) {
  return set_pointers(handle, of_rows, offsets, values);
}

SPARSE(cusparseSpMatGetSize, (Handle handle, i64* rows, i64* columns, i64* count)) {
  return with(sparse_matrices, handle, [&](const SparseDescriptor& sparse) {
    CUWHY_TRY(give(rows, sparse.matrix.rows));
    CUWHY_TRY(give(columns, sparse.matrix.columns));
    return give(count, sparse.matrix.values.rows);
  });
}

Status check_batches(int batches) {
  return batches > 0 ? Status::Success : refuse_argument(fmt::format("was given {} batches", batches));
}

Status set_sparse_batches(Handle handle, int batches, i64 row_step, i64 value_step) {
  CUWHY_TRY(check_batches(batches));
  return with(sparse_matrices, handle, [&](SparseDescriptor& sparse) {
    sparse.matrix.of_rows.batch_step = row_step;
    sparse.matrix.of_columns.batch_step = sparse.matrix.values.batch_step = value_step;
    return give(&sparse.batches, batches);
  });
}
SPARSE_IS(cusparseCsrSetStridedBatch, set_sparse_batches);
SPARSE(cusparseCooSetStridedBatch, (Handle handle, int batches, i64 step)) {
  return set_sparse_batches(handle, batches, step, step);
}

SPARSE(cusparseDnMatSetStridedBatch, (Handle handle, int batches, i64 step)) {
  CUWHY_TRY(check_batches(batches));
  return with(dense_matrices, handle, [&](DenseDescriptor& dense) {
    dense.matrix.batch_step = step;
    return give(&dense.batches, batches);
  });
}

template <class T>
Status copy_of(T* out, const HandleTable<T>& table, Handle handle) {
  return with(table, handle, [&](const T& object) { return give(out, object); });
}

}  // namespace

Status find_described(SparseContext* out, Handle handle) { return copy_of(out, contexts, handle); }
Status find_described(SparseDescriptor* out, Handle handle) { return copy_of(out, sparse_matrices, handle); }
Status find_described(DenseDescriptor* out, Handle handle) { return copy_of(out, dense_matrices, handle); }

Status check_sizes(std::initializer_list<i64> sizes) {
  // Far more than any GPU holds, and small enough that no sum of sizes overflows.
  constexpr i64 kLargest = i64{1} << 56;
  for (const i64 size : sizes) {
    if (size < 0 || size > kLargest) return refuse_argument(fmt::format("was given {} as a size", size));
  }
  return Status::Success;
}

Status check_index_base(int base) {
  if (base == 0 || base == 1) return Status::Success;
  return refuse_argument(fmt::format("was given {} as the index base", base));
}

}  // namespace cuwhy::shims
