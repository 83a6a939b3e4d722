// What cuSPARSE's handles and descriptors stand for.
#pragma once

#include "preload/shims/entry.h"
#include "virtual_gpu/blas/sparse.h"

#define SPARSE(name, parameters) CUWHY_DEFINE(Api::Sparse, Context, name, 0, parameters)
#define SPARSE_IS(name, ...) CUWHY_EXPORT(Api::Sparse, Context, name, 0, (__VA_ARGS__))

namespace cuwhy::shims {

struct SparseContext {
  int device = 0;
  Handle stream = 0;
  int pointer_mode = 0;  // 1: scalars are on the device.
};

struct SparseDescriptor {
  blas::SparseMatrix matrix;
  int batches = 1;
};

// A dense vector is a matrix of one column.
struct DenseDescriptor {
  blas::Matrix matrix;
  int batches = 1;
};

Status find_described(SparseContext* out, Handle handle);
Status find_described(SparseDescriptor* out, Handle handle);
Status find_described(DenseDescriptor* out, Handle handle);

Status check_sizes(std::initializer_list<i64> sizes);
Status check_index_base(int base);

}  // namespace cuwhy::shims
