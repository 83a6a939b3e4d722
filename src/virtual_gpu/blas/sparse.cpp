#include "virtual_gpu/blas/sparse.h"

#include <functional>
#include <numeric>
#include <vector>

#include "virtual_gpu/device/machine.h"
#include "virtual_gpu/device/stream.h"

namespace cuwhy::blas {
namespace {

using engine::AccessKind;
using Format = SparseMatrix::Format;
using Integers = std::vector<i64>;

// Only the size of an element matters to the check, so 64-bit indices pass for doubles.
std::optional<View> view_of(const Indices& indices, i64 count, i64 batch, AccessKind kind, int device) {
  Matrix described =
      vector(indices.name, indices.address, indices.width == 4 ? Type::Int32 : Type::Double, count, 1);
  described.batch_step = indices.batch_step;
  return checked_view(described, batch, kind, device);
}

std::optional<Integers> read(const Indices& indices, i64 count, i64 batch, int device) {
  const auto view = view_of(indices, count, batch, AccessKind::Read, device);
  if (!view) return std::nullopt;
  const auto* narrow = reinterpret_cast<const i32*>(view->origin);
  const auto* wide = reinterpret_cast<const i64*>(view->origin);
  return indices.width == 4 ? Integers(narrow, narrow + count) : Integers(wide, wide + count);
}

Status write(const Indices& indices, i64 count, int device, const std::function<i64(i64)>& value_at) {
  const auto view = view_of(indices, count, 0, AccessKind::Write, device);
  if (!view) return Status::IllegalAddress;
  for (i64 i = 0; i < count; ++i) reinterpret_cast<i32*>(view->origin)[i] = static_cast<i32>(value_at(i));
  return Status::Success;
}

void report_index(const Indices& indices, i64 position, i64 value, i64 lowest, i64 highest) {
  std::string expected = fmt::format("it must be from {} to {}", lowest, highest);
  if (lowest == highest) expected = fmt::format("it must be {}", lowest);
  if (lowest > highest) expected = "the matrix is empty";
  device::report(
      {.code = Code::BadArgument,
       .message = fmt::format("{} was given a sparse matrix whose indices do not fit it",
                              device::this_thread().call),
       .causes =
           {{.id = CauseId::IndexOutOfRange,
             .confidence = Confidence::Proved,
             .message =
                 fmt::format("element {} of {} is {}, but {}", position, indices.name, value, expected),
             .evidence = {{.tensor = indices.name, .index = {position}, .value = std::to_string(value)}}}},
       .notes = {"cuSPARSE does not check this: a GPU may fail later, or give wrong values"},
       .help = {"check the matrix's size, its index base and the width of its indices"}});
}

// For each of `count` values, its place along a dimension of this size, from 0.
std::optional<Integers> places(const Indices& indices, bool compressed, i64 size, i64 count, i64 base,
                               i64 batch, int device) {
  auto stored = read(indices, compressed ? size + 1 : count, batch, device);
  if (!stored) return std::nullopt;
  for (i64 i = 0; i < std::ssize(*stored); ++i) {
    i64 lowest = base;
    i64 highest = base + size - 1;
    if (compressed) {
      highest = i == 0 ? base : base + count;
      if (i > 0) lowest = i == size ? highest : (*stored)[i - 1] + base;
    }
    i64& value = (*stored)[i];
    if (value < lowest || value > highest) {
      report_index(indices, i, value, lowest, highest);
      return std::nullopt;
    }
    value -= base;
  }
  if (!compressed) return stored;
  Integers expanded;
  for (i64 place = 0; place < size; ++place) expanded.resize((*stored)[place + 1], place);
  return expanded;
}

// A real factor leaves an infinity alone, where a complex product would make a NaN beside it.
Number times(Number left, Number right) {
  return left.imag() == 0 && right.imag() == 0 ? left.real() * right.real() : left * right;
}

Status execute(const SparseProduct& product, i64 batch, int device) {
  const SparseMatrix& a = product.a;
  const auto alpha = product.alpha.read(device);
  const auto beta = alpha ? product.beta.read(device) : std::nullopt;
  const auto stored = beta ? checked_view(a.values, batch, AccessKind::Read, device) : std::nullopt;
  const auto b = stored ? checked_view(product.b, batch, AccessKind::Read, device) : std::nullopt;
  const auto c = b ? checked_view(product.c, batch, AccessKind::Write, device) : std::nullopt;
  if (!c) return Status::IllegalAddress;
  const auto along = [&](const Indices& indices, Format compressed, i64 size) {
    return places(indices, a.format == compressed, size, a.values.rows, a.base, batch, device);
  };
  auto rows = along(a.of_rows, Format::CompressedRows, a.rows);
  auto columns = rows ? along(a.of_columns, Format::CompressedColumns, a.columns) : std::nullopt;
  if (!columns) return Status::IllegalAddress;
  if (product.operation != kPlain) std::swap(rows, columns);

  std::vector<Number> values(a.values.rows);
  View conjugated = *stored;
  conjugated.shape.conjugate = product.operation == kConjugateTranspose;
  conjugated.read_column(0, values.data());
  std::vector<Number> in(product.b.rows);
  std::vector<Number> out(product.c.rows);
  std::vector<Number> sums(out.size());
  for (i64 column = 0; column < product.c.columns && !out.empty(); ++column) {
    b->read_column(column, in.data());
    std::ranges::fill(sums, 0);
    for (size_t i = 0; i < rows->size(); ++i) sums[(*rows)[i]] += times(values[i], in[(*columns)[i]]);
    if (*beta != 0.0) c->read_column(column, out.data());
    for (size_t row = 0; row < out.size(); ++row)
      sums[row] = times(*alpha, sums[row]) + times(*beta, out[row]);
    c->write_column(column, sums.data());
  }
  return Status::Success;
}

Status execute(const CoordinateSort& sort, int device) {
  const auto major = read(sort.major, sort.count, 0, device);
  const auto minor = major ? read(sort.minor, sort.count, 0, device) : std::nullopt;
  const auto permutation = minor ? read(sort.permutation, sort.count, 0, device) : std::nullopt;
  if (!permutation) return Status::IllegalAddress;
  Integers order(sort.count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](i64 i) { return std::pair((*major)[i], (*minor)[i]); });
  const auto rearrange = [&](const Indices& indices, const Integers& before) {
    return write(indices, sort.count, device, [&](i64 i) { return before[order[i]]; });
  };
  CUWHY_TRY(rearrange(sort.major, *major));
  CUWHY_TRY(rearrange(sort.minor, *minor));
  return rearrange(sort.permutation, *permutation);
}

Status execute(const RowConversion& conversion, int device) {
  const auto& [indices, offsets, count, size, base, compress] = conversion;
  const auto rows = places(compress ? indices : offsets, !compress, size, count, base, 0, device);
  if (!rows) return Status::IllegalAddress;
  const i64 first = base;
  if (!compress) return write(indices, std::ssize(*rows), device, [&](i64 i) { return (*rows)[i] + first; });
  if (const auto wrong = std::ranges::is_sorted_until(*rows); wrong != rows->end()) {
    report_index(indices, wrong - rows->begin(), *wrong + base, wrong[-1] + base, size - 1 + base);
    return Status::IllegalAddress;
  }
  return write(offsets, size + 1, device,
               [&](i64 row) { return std::ranges::lower_bound(*rows, row) - rows->begin() + first; });
}

}  // namespace

Status submit(const SparseProduct& product, device::Handle stream, int device) {
  for (const Matrix* operand : {&product.a.values, &product.b, &product.c})
    CUWHY_TRY(check_type(operand->type));
  return device::submit_library_call(stream, [product, device] {
    for (i64 batch = 0; batch < product.batches; ++batch) CUWHY_TRY(execute(product, batch, device));
    return Status::Success;
  });
}

Status submit(const CoordinateSort& sort, device::Handle stream, int device) {
  return device::submit_library_call(stream, [sort, device] { return execute(sort, device); });
}

Status submit(const RowConversion& conversion, device::Handle stream, int device) {
  return device::submit_library_call(stream, [conversion, device] { return execute(conversion, device); });
}

Status submit_sequence(const Indices& out, i64 count, device::Handle stream, int device) {
  return device::submit_library_call(stream,
                                     [=] { return write(out, count, device, [](i64 i) { return i; }); });
}

}  // namespace cuwhy::blas
