// Sparse matrices: products with dense ones, and the conversions that prepare them.
#pragma once

#include "virtual_gpu/blas/operand.h"
#include "virtual_gpu/device/handles.h"

namespace cuwhy::blas {

// A vector of integers, which are 32 or 64 bits wide.
struct Indices {
  const char* name = "";  // "the row indices".
  u64 address = 0;
  i64 width = 4;  // In bytes.
  i64 batch_step = 0;
};

// Each value has a row and a column. One of the two may be compressed, to the offset at which each begins.
struct SparseMatrix {
  enum class Format : u8 { Coordinates, CompressedRows, CompressedColumns };

  Format format{};
  i64 rows = 0;
  i64 columns = 0;
  i64 base = 0;  // The number of the first row, column and value.
  Indices of_rows, of_columns;
  Matrix values;
};

// c = alpha * operation(a) * b + beta * c, in each batch.
struct SparseProduct {
  SparseMatrix a;
  int operation = kPlain;
  Matrix b, c;
  Scalar alpha, beta;
  i64 batches = 1;
};

Status submit(const SparseProduct& product, device::Handle stream, int device);

// Sorts `count` pairs of 32-bit indices, and `permutation` with them.
struct CoordinateSort {
  Indices major, minor, permutation;
  i64 count = 0;
};

Status submit(const CoordinateSort& sort, device::Handle stream, int device);

// Between a sorted 32-bit row index for each of `count` values, and an offset for each row.
struct RowConversion {
  Indices indices, offsets;
  i64 count = 0;
  i64 rows = 0;
  i64 base = 0;
  bool compress = false;
};

Status submit(const RowConversion& conversion, device::Handle stream, int device);

// Writes 0, 1, 2 and so on.
Status submit_sequence(const Indices& out, i64 count, device::Handle stream, int device);

}  // namespace cuwhy::blas
