// Matrices, vectors and scalars as a program describes them, and as we may use them once they are checked.
#pragma once

#include <cstring>
#include <optional>

#include "virtual_gpu/blas/element.h"
#include "virtual_gpu/device/status.h"
#include "virtual_gpu/engine/fault.h"

namespace cuwhy::blas {

using device::Status;

// Steps are in elements. A vector is a matrix of one column.
struct Matrix {
  const char* name = "";  // "matrix A".
  u64 address = 0;        // Of the first element in memory, or of an array of such addresses.
  Type type{};
  i64 rows = 0;
  i64 columns = 0;
  i64 row_step = 1;
  i64 column_step = 0;
  i64 batch_step = 0;
  bool listed = false;  // Whether `address` is that of an array, with an address for each batch.
  bool conjugate = false;

  Matrix transposed() const;
};

// Numbered as cublasOperation_t.
enum Operation : int { kPlain, kTranspose, kConjugateTranspose };

// Gives op(X) with these dimensions, where X is column-major. Refuses what cuBLAS refuses.
Status column_major(Matrix* out, Matrix described, int operation, i64 leading_dimension);
Matrix vector(const char* name, u64 address, Type type, i64 length, i64 step);

// One matrix of a batch, in host memory.
struct View {
  Matrix shape;
  u8* origin = nullptr;  // Element (0, 0).

  View block(i64 row, i64 rows, i64 column, i64 columns) const;
  View transposed() const { return {shape.transposed(), origin}; }

  template <class T>
  void read_column(i64 column, T* out) const {
    with_type(shape.type, [&]<class Stored>(Stored) {
      const Stored* from = reinterpret_cast<const Stored*>(origin) + column * shape.column_step;
      for (i64 row = 0; row < shape.rows; ++row) out[row] = convert<T>(from[row * shape.row_step]);
    });
    if constexpr (kIsComplex<T>) {
      for (i64 row = 0; shape.conjugate && row < shape.rows; ++row) out[row] = std::conj(out[row]);
    }
  }

  template <class T>
  void write_column(i64 column, const T* values) const {
    with_type(shape.type, [&]<class Stored>(Stored) {
      Stored* to = reinterpret_cast<Stored*>(origin) + column * shape.column_step;
      for (i64 row = 0; row < shape.rows; ++row) to[row * shape.row_step] = convert<Stored>(values[row]);
    });
  }
};

// Nothing, with a finding, unless every element lies in one allocation that `device` may use.
std::optional<View> checked_view(const Matrix& matrix, i64 batch, engine::AccessKind kind, int device);

// On the host it is read when the call is made; on the device, when the work executes.
struct Scalar {
  Number value;
  std::optional<Matrix> on_device;

  std::optional<Number> read(int device) const;
};

Status take_scalar(Scalar* out, const char* name, u64 address, Type type, bool on_device);

Status check_type(Type type);

}  // namespace cuwhy::blas
