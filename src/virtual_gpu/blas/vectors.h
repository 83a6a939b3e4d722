// Sums and reductions, which take one pass over their operands and so need no BLAS.
#pragma once

#include "virtual_gpu/blas/operand.h"
#include "virtual_gpu/device/handles.h"

namespace cuwhy::blas {

// c = alpha * a + beta * b: AXPY, SCAL, COPY and GEAM.
struct Sum {
  Matrix a, b, c;
  Scalar alpha, beta;
};

Status submit(const Sum& sum, device::Handle stream, int device);

struct Reduction {
  enum class Kind : u8 { Dot, Norm, AbsoluteSum, IndexOfLargest, IndexOfSmallest };

  Kind kind{};
  Matrix x, y, result;
  bool result_on_device = false;  // Otherwise the call waits for it.
};

Status submit(const Reduction& reduction, device::Handle stream, int device);

}  // namespace cuwhy::blas
