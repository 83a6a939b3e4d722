#include "virtual_gpu/blas/operand.h"

#include <fmt/core.h>

#include "virtual_gpu/checks/api_memory.h"
#include "virtual_gpu/checks/placement.h"
#include "virtual_gpu/device/copy.h"
#include "virtual_gpu/device/like_hardware.h"
#include "virtual_gpu/device/machine.h"
#include "virtual_gpu/device/work/written.h"

namespace cuwhy::blas {
namespace {

using device::machine;
using device::this_thread;
using engine::AccessKind;

std::string actor_for(const Matrix& matrix) {
  return fmt::format("{} ({})", this_thread().call, matrix.name);
}

std::string spelled(const Matrix& matrix, i64 batch) {
  std::string text =
      fmt::format("{} has {} elements with a step of {}", matrix.name, matrix.rows, matrix.row_step);
  if (matrix.columns > 1) {
    const Matrix stored = matrix.row_step == 1 ? matrix : matrix.transposed();
    text = fmt::format("{} is stored as {} x {} with a leading dimension of {}", matrix.name, stored.rows,
                       stored.columns, stored.column_step);
  }
  return batch == 0 ? text : fmt::format("{}, and this is batch {}", text, batch);
}

Finding on_other_device(const Matrix& matrix, const memory::Allocation& owner, int device) {
  Finding finding{
      .code = Code::InvalidPointer,
      .message = fmt::format("{} ran on GPU {}, but {} is in the memory of GPU {}", this_thread().call,
                             device, matrix.name, owner.device),
      .causes = {{.id = CauseId::WrongDevice,
                  .confidence = Confidence::Proved,
                  .message = "a library's handle works on the device that was current when it was created"}},
      .help = {"create a handle for each device, or move the data"}};
  checks::add_history(finding, owner);
  return finding;
}

std::optional<Finding> find_fault(const Matrix& matrix, i64 batch, AccessKind kind, int device, u64 address,
                                  u64 size) {
  const memory::AddressSpace& memory = machine().memory;
  const memory::Extent extent = memory.extent_at(address);
  const u64 offset = address - extent.address;
  const bool is_mapped = extent.kind == memory::Kind::Reserved;
  if (offset >= extent.size || size > extent.size - offset || is_mapped) {
    auto finding = checks::check_range(memory, actor_for(matrix), kind, address, size, u64{1} << device);
    if (finding && finding->code == Code::OutOfBounds) {
      finding->causes = {
          {.id = CauseId::BadLayout, .confidence = Confidence::Likely, .message = spelled(matrix, batch)}};
      if (std::string_view(this_thread().call).starts_with("cublas")) {
        finding->help = {
            "cuBLAS is column-major: a leading dimension is the distance between columns, in elements"};
      }
    }
    if (finding) return finding;
  }
  const device::Gpu& gpu = machine().gpus[device];
  const bool reachable = is_mapped || memory::has_host_address(extent.kind) || extent.device == device ||
                         ((gpu.peers | gpu.pool_peers) >> extent.device & 1) != 0;
  if (!reachable) return on_other_device(matrix, *memory.nearest(address), device);
  if (const u64 alignment = size_of(matrix.type); address % alignment != 0) {
    return checks::BadAccess(actor_for(matrix), kind, "global", address, alignment)
        .misaligned(checks::object_for(*memory.nearest(address)), alignment);
  }
  return std::nullopt;
}

device::Elements elements_of(Type type) {
  using enum device::Elements;
  switch (type) {
    case Type::Half:
      return Half;
    case Type::Bfloat:
      return Bfloat;
    case Type::Float:
    case Type::ComplexFloat:
      return Single;
    case Type::Double:
    case Type::ComplexDouble:
      return Double;
    default:
      return NoFloats;
  }
}

void note_matrix(const Matrix& matrix, u64 address, AccessKind kind) {
  const u64 element = size_of(matrix.type);
  const auto axis = [element](i64 count, i64 step) {
    return device::Axis{static_cast<u64>(count), std::abs(step) * element};
  };
  const std::array axes{axis(matrix.rows, matrix.row_step), axis(matrix.columns, matrix.column_step)};
  if (kind == AccessKind::Read && device::written_memory() != nullptr)
    device::note_multiplied(actor_for(matrix), address, element, axes);
  device::note_touch(address, element, axes,
                     kind == AccessKind::Read ? device::Use::Read : device::Use::Write,
                     elements_of(matrix.type));
  device::note_values(device::Values::Computed);
}

}  // namespace

Matrix Matrix::transposed() const {
  Matrix result = *this;
  std::swap(result.rows, result.columns);
  std::swap(result.row_step, result.column_step);
  return result;
}

View View::block(i64 row, i64 rows, i64 column, i64 columns) const {
  View part = *this;
  part.shape.rows = rows;
  part.shape.columns = columns;
  if (origin != nullptr)
    part.origin += (row * shape.row_step + column * shape.column_step) * size_of(shape.type);
  return part;
}

Status check_type(Type type) {
  if (size_of(type) != 0) return Status::Success;
  return device::unsupported(fmt::format("for cudaDataType {}", static_cast<int>(type)),
                             "use half, bfloat16, float, double, complex or int8 elements");
}

Status column_major(Matrix* out, Matrix described, int operation, i64 leading_dimension) {
  CUWHY_TRY(check_type(described.type));
  if (operation < kPlain || operation > kConjugateTranspose) {
    return device::refuse_argument(
        fmt::format("was given {} as the operation on {}", operation, described.name));
  }
  if (described.rows < 0 || described.columns < 0) {
    return device::refuse_argument(fmt::format("was given {} x {} as the size of {}", described.rows,
                                               described.columns, described.name));
  }
  Matrix stored = operation == kPlain ? described : described.transposed();
  if (leading_dimension < std::max<i64>(stored.rows, 1)) {
    return device::refuse_argument(
        fmt::format("was given a leading dimension of {} for {}, whose columns have {} elements",
                    leading_dimension, described.name, stored.rows));
  }
  stored.row_step = 1;
  stored.column_step = leading_dimension;
  stored.conjugate = operation == kConjugateTranspose;
  *out = operation == kPlain ? stored : stored.transposed();
  return Status::Success;
}

Matrix vector(const char* name, u64 address, Type type, i64 length, i64 step) {
  return {.name = name, .address = address, .type = type, .rows = length, .columns = 1, .row_step = step};
}

std::optional<View> checked_view(const Matrix& matrix, i64 batch, AccessKind kind, int device) {
  if (matrix.rows == 0 || matrix.columns == 0) return View{matrix};
  const i64 element = size_of(matrix.type);
  u64 address = matrix.address + static_cast<u64>(batch) * matrix.batch_step * element;
  if (matrix.listed) {
    const u8* entry =
        device::checked_bytes(fmt::format("{} (the pointers to {})", this_thread().call, matrix.name),
                              AccessKind::Read, matrix.address + batch * sizeof address, sizeof address);
    if (entry == nullptr) return std::nullopt;
    std::memcpy(&address, entry, sizeof address);
  }
  const auto reach = [](i64 count, i64 step) {
    return std::min<u128>(u128(count - 1) * (step < 0 ? -i128{step} : i128{step}), u128{1} << 58);
  };
  const u128 down = reach(matrix.rows, matrix.row_step);
  const u128 across = reach(matrix.columns, matrix.column_step);
  if (auto finding = find_fault(matrix, batch, kind, device, address, (down + across + 1) * element)) {
    device::report(std::move(*finding));
    device::fault_if_reserved(device, address);
    return std::nullopt;
  }
  note_matrix(matrix, address, kind);
  // With a negative step, a vector starts at its far end.
  const u128 start = (matrix.row_step < 0 ? down : 0) + (matrix.column_step < 0 ? across : 0);
  const memory::Extent extent = machine().memory.extent_at(address);
  return View{matrix, extent.data + (address - extent.address) + static_cast<u64>(start) * element};
}

std::optional<Number> Scalar::read(int device) const {
  if (!on_device) return value;
  const auto view = checked_view(*on_device, 0, AccessKind::Read, device);
  if (!view) return std::nullopt;
  Number stored;
  view->read_column(0, &stored);
  return stored;
}

Status take_scalar(Scalar* out, const char* name, u64 address, Type type, bool on_device) {
  CUWHY_TRY(check_type(type));
  const Matrix place = vector(name, address, type, 1, 1);
  if (on_device) {
    out->on_device = place;
    return Status::Success;
  }
  if (address >= memory::kFirstDeviceAddress) {
    device::report({.code = Code::InvalidPointer,
                    .message = fmt::format("{} reads {} on the host, but was given a device pointer",
                                           this_thread().call, name),
                    .help = {"pass a host pointer, or set the pointer mode to CUBLAS_POINTER_MODE_DEVICE"}});
    return Status::InvalidValue;
  }
  u8* bytes = device::checked_bytes_or_host(actor_for(place), AccessKind::Read, address, size_of(type));
  if (bytes == nullptr) return Status::InvalidValue;
  View{place, bytes}.read_column(0, &out->value);
  return Status::Success;
}

}  // namespace cuwhy::blas
