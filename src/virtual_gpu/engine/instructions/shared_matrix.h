// What `wgmma` and `tcgen05.mma` share: operands that a descriptor finds in shared memory, and large
// products.
#pragma once

#include <vector>

#include "virtual_gpu/engine/instructions/matrix.h"

namespace cuwhy::engine {

// The depth of every such product is 32 bytes.
constexpr u32 depth_of(Element element) { return 256 / bits_of(element); }

struct SharedMatrix {
  u64 descriptor = 0;
  Element element{};
  bool transposed = false;  // Its elements follow one another along M or N, not along K.
  u32 first = 0;            // The rows of A, or the columns of B, that are wanted.
  u32 count = 0;
};

// One row of `count` values for each step along K.
void read_shared_matrix(Block& block, const Op& op, u32 lane, const SharedMatrix& matrix,
                        std::vector<double>& values);

// Adds `sign` A B to the row-major `sum`. A and B are laid out as above.
void add_large_product(VectorUnit unit, u32 depth, double sign, const std::vector<double>& a,
                       const std::vector<double>& b, std::vector<double>& sum);

}  // namespace cuwhy::engine
