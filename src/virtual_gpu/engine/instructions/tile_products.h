// `mma` of halves, bfloats or tf32 into singles, on dense 16 by 8 tiles: nearly all that attention and GEMM
// kernels use. It gives the same bits as the general form.
#pragma once

#include "virtual_gpu/engine/instructions/matrix.h"

namespace cuwhy::engine {

bool is_tile_product(const MatrixProduct& shape);
// Every warp that takes part must be full.
void multiply_tiles(Block& block, const Op& op, const MatrixProduct& shape);

}  // namespace cuwhy::engine
