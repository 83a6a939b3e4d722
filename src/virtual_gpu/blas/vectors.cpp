#include "virtual_gpu/blas/vectors.h"

#include <vector>

#include "core/session/journal.h"
#include "virtual_gpu/device/copy.h"
#include "virtual_gpu/device/dry_call.h"
#include "virtual_gpu/device/machine.h"
#include "virtual_gpu/device/stream.h"

namespace cuwhy::blas {
namespace {

using engine::AccessKind;

constexpr i64 kChunk = 1024;
using Chunk = std::vector<Number>;

// A real factor leaves an infinity alone, where a complex product would make a NaN beside it.
Number scaled(Number factor, Number value) {
  return factor.imag() == 0 ? factor.real() * value : factor * value;
}

Status execute(const Sum& sum, int device) {
  const auto alpha = sum.alpha.read(device);
  const auto beta = alpha ? sum.beta.read(device) : std::nullopt;
  if (!beta) return Status::IllegalAddress;
  const auto term = [device](const Matrix& matrix, Number factor) {
    return factor == 0.0 ? View{matrix} : checked_view(matrix, 0, AccessKind::Read, device);
  };
  const auto a = term(sum.a, *alpha);
  const auto c = a ? checked_view(sum.c, 0, AccessKind::Write, device) : std::nullopt;
  const auto b = c ? term(sum.b, *beta) : std::nullopt;
  if (!b) return Status::IllegalAddress;
  Chunk left(kChunk);
  Chunk right(kChunk);
  Chunk total(kChunk);
  for (i64 column = 0; column < sum.c.columns; ++column) {
    for (i64 row = 0; row < sum.c.rows; row += kChunk) {
      const i64 count = std::min(kChunk, sum.c.rows - row);
      if (a->origin != nullptr) a->block(row, count, column, 1).read_column(0, left.data());
      if (b->origin != nullptr) b->block(row, count, column, 1).read_column(0, right.data());
      for (i64 i = 0; i < count; ++i) {
        total[i] = scaled(*alpha, left[i]);
        // Adding a zero would turn -0 into 0.
        if (b->origin != nullptr) total[i] += scaled(*beta, right[i]);
      }
      c->block(row, count, column, 1).write_column(0, total.data());
    }
  }
  return Status::Success;
}

Number reduce(Reduction::Kind kind, const View& x, const View& y) {
  using Kind = Reduction::Kind;
  Chunk left(kChunk);
  Chunk right(kChunk);
  Number total;
  long double squares = 0;  // Its range holds the square of any double.
  double extreme = 0;
  for (i64 row = 0; row < x.shape.rows; row += kChunk) {
    const i64 count = std::min(kChunk, x.shape.rows - row);
    x.block(row, count, 0, 1).read_column(0, left.data());
    if (kind == Kind::Dot) y.block(row, count, 0, 1).read_column(0, right.data());
    for (i64 i = 0; i < count; ++i) {
      const double size = std::abs(left[i].real()) + std::abs(left[i].imag());
      if (kind == Kind::Dot) {
        total += scaled(left[i], right[i]);
      } else if (kind == Kind::Norm) {
        squares += std::norm(std::complex<long double>(left[i]));
      } else if (kind == Kind::AbsoluteSum) {
        total += size;
      } else if (row + i == 0 || (kind == Kind::IndexOfLargest ? size > extreme : size < extreme)) {
        extreme = size;
        total = static_cast<double>(row + i + 1);
      }
    }
  }
  return kind == Kind::Norm ? static_cast<double>(std::sqrt(squares)) : total;
}

std::optional<View> result_view(const Reduction& reduction, int device) {
  const Matrix& result = reduction.result;
  if (reduction.result_on_device) return checked_view(result, 0, AccessKind::Write, device);
  u8* bytes = device::checked_bytes_or_host(fmt::format("{} (the result)", device::this_thread().call),
                                            AccessKind::Write, result.address, size_of(result.type));
  return bytes == nullptr ? std::nullopt : std::optional(View{result, bytes});
}

Status execute(const Reduction& reduction, int device) {
  const auto x = checked_view(reduction.x, 0, AccessKind::Read, device);
  const auto y = x ? checked_view(reduction.y, 0, AccessKind::Read, device) : std::nullopt;
  const auto result = y ? result_view(reduction, device) : std::nullopt;
  if (!result) return Status::IllegalAddress;
  const Number value = reduce(reduction.kind, *x, *y);
  result->write_column(0, &value);
  return Status::Success;
}

}  // namespace

Status submit(const Sum& sum, device::Handle stream, int device) {
  for (const Matrix* operand : {&sum.a, &sum.b, &sum.c}) CUWHY_TRY(check_type(operand->type));
  return device::submit_library_call(stream, [sum, device] { return execute(sum, device); });
}

Status submit(const Reduction& reduction, device::Handle stream, int device) {
  for (const Matrix* operand : {&reduction.x, &reduction.y, &reduction.result})
    CUWHY_TRY(check_type(operand->type));
  if (reduction.result_on_device)
    return device::submit_library_call(stream, [reduction, device] { return execute(reduction, device); });
  if (device::is_dry()) return device::stop_dry_call();
  session::count(session::Counter::LibraryCalls);
  const device::SharedStream found = device::find_stream(stream);
  if (!found) return Status::InvalidResourceHandle;
  return device::execute_and_wait(*found, [&] { return execute(reduction, device); });
}

}  // namespace cuwhy::blas
