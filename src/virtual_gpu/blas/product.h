// d = activation(alpha * a * b + beta * c + bias), for each of a batch. GEMM, GEMV and their kin.
#pragma once

#include "virtual_gpu/blas/operand.h"
#include "virtual_gpu/device/handles.h"

namespace cuwhy::blas {

enum class Activation : u8 { None, Relu, Gelu };

struct Product {
  Matrix a, b, c, d;
  Scalar alpha, beta;
  i64 batches = 1;
  std::optional<Matrix> bias;  // One value for each row.
  Activation activation = Activation::None;
};

Status submit(const Product& product, device::Handle stream, int device);

}  // namespace cuwhy::blas
