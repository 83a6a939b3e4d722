// The product of row-major matrices whose elements lie packed in their own types, as `wmma` holds them.
#pragma once

#include "virtual_gpu/engine/instructions/matrix.h"

namespace cuwhy::engine {

bool is_packed_product(const MatrixProduct& shape);
// `sum` holds C, and then D.
void multiply_packed(VectorUnit unit, const MatrixProduct& shape, const void* a, const void* b, void* sum);

}  // namespace cuwhy::engine
