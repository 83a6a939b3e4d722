// PTX ISA, "Shared Memory Matrix Layout" and "Matrix Descriptor Format".
#include "virtual_gpu/engine/instructions/shared_matrix.h"

#include <cstring>

#include "virtual_gpu/engine/execution/access.h"
#include "virtual_gpu/engine/tensor_map.h"

namespace cuwhy::engine {
namespace {

constexpr u32 kUnit = 16;

struct Layout {
  u64 start = 0;  // Generic.
  u32 leading = 0;
  u32 stride = 0;
  u32 row_bytes = 0;  // 16 without a swizzle.
  u32 atom_bytes = 0;
  u32 first_row = 0;

  // Of 16 bytes along K.
  u64 along_depth(u32 row, u32 unit) const {
    return start + row % 8 * row_bytes + row / 8 * stride + unit * (row_bytes == kUnit ? leading : kUnit);
  }

  // Of 16 bytes along M or N.
  u64 across(u32 unit, u32 depth) const {
    if (row_bytes == kUnit) return start + unit * stride + depth % 8 * kUnit + depth / 8 * leading;
    const u32 units = row_bytes / kUnit;
    const u32 rows = atom_bytes == kUnit ? 8 : 4;
    return start + unit % units * kUnit + unit / units * leading + depth % rows * row_bytes +
           depth / rows * stride;
  }
};

// A descriptor has only the low 18 bits of an address. A large array may share them with a few barriers.
u64 full_address(Block& block, const Op& op, u32 lane, u32 low_bits) {
  constexpr u64 kSmallArray = 1024;
  Region found;
  for (u32 array = 0; array < block.program().shared_arrays.size(); ++array) {
    const Region region =
        block.memory.region_at(kSharedWindow + shared_address(array), Space::Shared, AccessKind::Read);
    if ((low_bits - region.address) % (1 << 18) >= region.size) continue;
    if (std::min(found.size, region.size) > kSmallArray)
      stop_at_unsupported(block, op, lane, "a matrix descriptor that could mean either of two shared arrays");
    if (region.size > found.size) found = region;
  }
  if (found.size == 0)
    reject_operand(block, op, lane, "a matrix descriptor that points into no shared array");
  return found.address + (low_bits - found.address) % (1 << 18);
}

Layout layout_of(Block& block, const Op& op, u32 lane, u64 descriptor) {
  constexpr std::array<u32, 8> kRowBytes = {16, 128, 128, 0, 64, 0, 32, 0};
  const auto bytes_at = [descriptor](u32 bit) {
    return static_cast<u32>(descriptor >> bit & 0x3FFF) * kUnit;
  };
  const u32 mode = descriptor >> 61;
  if (kRowBytes[mode] == 0) reject_operand(block, op, lane, "a matrix descriptor with no valid swizzle");
  if ((descriptor >> 52 & 1) != 0)
    stop_at_unsupported(block, op, lane, "a matrix descriptor with an absolute leading address");
  return {full_address(block, op, lane, bytes_at(0)),
          bytes_at(16),
          bytes_at(32),
          kRowBytes[mode],
          mode == 1 ? 2 * kUnit : kUnit,
          static_cast<u32>(descriptor >> 49 & 7)};
}

struct Product {
  size_t rows;
  size_t columns;
  size_t depth;
  double sign;
};

void add_products(const Product* given, const double* a, const double* b, double* sum) {
  const Product shape = *given;
  for (size_t row = 0; row < shape.rows; ++row, sum += shape.columns) {
    for (size_t inner = 0; inner < shape.depth; ++inner) {
      const double factor = shape.sign * a[inner * shape.rows + row];
      const double* const factors = b + inner * shape.columns;
      for (size_t first = 0; first < shape.columns; first += 8) {
        CUWHY_INDEPENDENT_LANES
        for (size_t column = 0; column < 8; ++column) sum[first + column] += factor * factors[first + column];
      }
    }
  }
}

}  // namespace

void read_shared_matrix(Block& block, const Op& op, u32 lane, const SharedMatrix& matrix,
                        std::vector<double>& values) {
  const Layout layout = layout_of(block, op, lane, matrix.descriptor);
  const u32 size = bits_of(matrix.element) / 8;
  const u32 in_unit = kUnit / size;
  const u32 depth = depth_of(matrix.element);
  values.resize(size_t{depth} * matrix.count);
  const auto read = [&](u64 address, u32 first, u32 step, u32 count) {
    address = swizzled(address, layout.row_bytes, layout.atom_bytes, layout.first_row);
    std::array<u8, kUnit + sizeof(u32)> bytes{};
    std::memcpy(bytes.data(), locate_bytes(block, op, AccessKind::Read, address, kUnit, kUnit, lane), kUnit);
    for (size_t index = 0; index < count; ++index) {
      u32 raw = 0;
      std::memcpy(&raw, &bytes[index * size], sizeof raw);
      values[first + index * step] = decode_element(matrix.element, raw);
    }
  };
  for (u32 inner = 0; inner < depth; inner += matrix.transposed ? 1 : in_unit) {
    for (u32 outer = 0; outer < matrix.count; outer += matrix.transposed ? in_unit : 1) {
      const u32 first = inner * matrix.count + outer;
      if (matrix.transposed) {
        read(layout.across((matrix.first + outer) / in_unit, inner), first, 1,
             std::min(in_unit, matrix.count - outer));
      } else {
        read(layout.along_depth(matrix.first + outer, inner / in_unit), first, matrix.count, in_unit);
      }
    }
  }
}

void add_large_product(VectorUnit unit, u32 depth, double sign, const std::vector<double>& a,
                       const std::vector<double>& b, std::vector<double>& sum) {
  const Product shape{a.size() / depth, b.size() / depth, depth, sign};
  Vectorized<add_products>::run(unit, &shape, a.data(), b.data(), sum.data());
}

}  // namespace cuwhy::engine
