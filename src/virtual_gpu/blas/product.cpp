#include "virtual_gpu/blas/product.h"

#include <dlfcn.h>

#include <atomic>
#include <climits>
#include <numbers>
#include <vector>

#include "core/support/thread_pool.h"
#include "virtual_gpu/blas/plugin/openblas.h"
#include "virtual_gpu/device/own_files.h"
#include "virtual_gpu/device/stream.h"

namespace cuwhy::blas {
namespace {

using engine::AccessKind;

// Multiplications below which waking another thread costs more than it saves.
constexpr double kWorthAThread = 1 << 20;

decltype(&cuwhy_multiply) real_blas() {
  static const auto multiply = [] {
    void* plugin = dlopen(device::own_file("libcuwhy_openblas.so").c_str(), RTLD_NOW | RTLD_LOCAL);
    if (plugin == nullptr) throw std::runtime_error(dlerror());
    return reinterpret_cast<decltype(&cuwhy_multiply)>(dlsym(plugin, "cuwhy_multiply"));
  }();
  return multiply;
}

// One product of a batch, or a block of its result.
struct Piece {
  View a, b, c, d, bias;

  Piece part(i64 index, i64 parts) const {
    const i64 m = d.shape.rows;
    const i64 n = d.shape.columns;
    const i64 length = std::max(m, n);
    const i64 first = length * index / parts;
    const i64 count = length * (index + 1) / parts - first;
    const auto rows = [&](const View& view) { return view.block(first, count, 0, view.shape.columns); };
    const auto columns = [&](const View& view) { return view.block(0, view.shape.rows, first, count); };
    return m > n ? Piece{rows(a), b, rows(c), rows(d), rows(bias)}
                 : Piece{a, columns(b), columns(c), columns(d), bias};
  }
};

template <class T>
bool blas_can_use(const Matrix& matrix) {
  bool same_type = false;
  with_type(matrix.type, [&]<class Stored>(Stored) { same_type = std::is_same_v<Stored, T>; });
  const bool columns_apart =
      matrix.columns == 1 || (matrix.column_step >= matrix.rows && matrix.column_step <= INT_MAX);
  return same_type && !matrix.conjugate && matrix.row_step == 1 && columns_apart;
}

int leading_dimension(const Matrix& matrix) {
  return static_cast<int>(std::max<i64>(matrix.columns == 1 ? matrix.rows : matrix.column_step, 1));
}

// A factor in the form that BLAS takes, copied only if it must be.
template <class T>
struct Factor {
  explicit Factor(const View& given) : transposed(given.shape.row_step != 1 && given.shape.column_step == 1) {
    const View view = transposed ? given.transposed() : given;
    if (blas_can_use<T>(view.shape)) {
      data = view.origin;
      step = leading_dimension(view.shape);
      return;
    }
    copy.resize(view.shape.rows * view.shape.columns);
    for (i64 column = 0; column < view.shape.columns; ++column)
      view.read_column(column, &copy[column * view.shape.rows]);
    data = copy.data();
    step = static_cast<int>(view.shape.rows);
  }

  bool transposed;
  const void* data = nullptr;
  int step = 0;
  std::vector<T> copy;
};

template <class T>
void multiply(const Piece& piece, T alpha, T beta, void* result, int result_step) {
  constexpr char kRealName = sizeof(T) == sizeof(float) ? 's' : 'd';
  constexpr char kComplexName = sizeof(T) == sizeof(std::complex<float>) ? 'c' : 'z';
  const Factor<T> a(piece.a);
  const Factor<T> b(piece.b);
  const CuwhyProduct product{.type = kIsComplex<T> ? kComplexName : kRealName,
                             .transpose_a = a.transposed,
                             .transpose_b = b.transposed,
                             .m = static_cast<int>(piece.d.shape.rows),
                             .n = static_cast<int>(piece.d.shape.columns),
                             .k = static_cast<int>(piece.a.shape.columns),
                             .alpha = &alpha,
                             .a = a.data,
                             .b = b.data,
                             .beta = &beta,
                             .c = result,
                             .lda = a.step,
                             .ldb = b.step,
                             .ldc = result_step};
  real_blas()(&product);
}

template <class T>
T activate(T x, Activation activation) {
  if (activation == Activation::Relu) return x < 0 ? 0 : x;
  // cuBLASLt's GELU is the tanh approximation.
  const T scale = std::sqrt(2 / std::numbers::pi_v<T>);
  return x / 2 * (1 + std::tanh(scale * (x + T(0.044715) * x * x * x)));
}

template <class T>
void compute(const Piece& piece, Number given_alpha, Number given_beta, Activation activation) {
  const auto alpha = convert<T>(given_alpha);
  const auto beta = convert<T>(given_beta);
  const Matrix& d = piece.d.shape;
  const bool multiplies = piece.a.origin != nullptr;
  const bool adds = piece.c.origin != nullptr;
  const bool in_place =
      !adds || (piece.c.origin == piece.d.origin && piece.c.shape.column_step == d.column_step);
  if (multiplies && in_place && piece.bias.origin == nullptr && activation == Activation::None &&
      blas_can_use<T>(d)) {
    return multiply(piece, alpha, beta, piece.d.origin, leading_dimension(d));
  }
  std::vector<T> result(d.rows * d.columns);
  if (multiplies) multiply(piece, alpha, T{}, result.data(), static_cast<int>(d.rows));
  std::vector<T> bias(d.rows);
  std::vector<T> addend(d.rows);
  if (piece.bias.origin != nullptr) piece.bias.read_column(0, bias.data());
  for (i64 column = 0; column < d.columns; ++column) {
    T* values = &result[column * d.rows];
    if (adds) piece.c.read_column(column, addend.data());
    for (i64 row = 0; row < d.rows; ++row) values[row] = values[row] + beta * addend[row] + bias[row];
    if constexpr (!kIsComplex<T>) {
      for (i64 row = 0; activation != Activation::None && row < d.rows; ++row)
        values[row] = activate(values[row], activation);
    }
    piece.d.write_column(column, values);
  }
}

// Halves are summed as floats, and integers as doubles, which hold their sums exactly.
decltype(&compute<float>) computation_for(Type type) {
  if (type == Type::ComplexFloat) return compute<std::complex<float>>;
  if (type == Type::ComplexDouble) return compute<std::complex<double>>;
  return type == Type::Double || type == Type::Int8 ? compute<double> : compute<float>;
}

// As in any BLAS, what a zero multiplies is not read.
std::optional<Piece> checked_piece(const Product& product, i64 batch, Number alpha, Number beta, int device) {
  Piece piece{{product.a}, {product.b}, {product.c}, {product.d}};
  const auto take = [&](View& view, AccessKind kind = AccessKind::Read) {
    const auto checked = checked_view(view.shape, batch, kind, device);
    if (checked) view = *checked;
    return checked.has_value();
  };
  if (alpha != 0.0 && !(take(piece.a) && take(piece.b))) return std::nullopt;
  if ((beta != 0.0 && !take(piece.c)) || !take(piece.d, AccessKind::Write)) return std::nullopt;
  if (product.bias) piece.bias.shape = *product.bias;
  if (!take(piece.bias)) return std::nullopt;
  return piece;
}

Status execute(const Product& product, int device) {
  const auto alpha = product.alpha.read(device);
  const auto beta = alpha ? product.beta.read(device) : std::nullopt;
  if (!beta) return Status::IllegalAddress;
  std::vector<Piece> pieces;
  for (i64 batch = 0; batch < product.batches; ++batch) {
    const auto piece = checked_piece(product, batch, *alpha, *beta, device);
    if (!piece) return Status::IllegalAddress;
    pieces.push_back(*piece);
  }
  const Matrix& d = product.d;
  const double work =
      static_cast<double>(d.rows * d.columns) * static_cast<double>(product.a.columns * product.batches);
  const auto workers = static_cast<i64>(std::clamp<double>(work / kWorthAThread, 1, worker_count()));
  const i64 parts = std::min((workers + product.batches - 1) / product.batches, std::max(d.rows, d.columns));
  const auto computation = computation_for(product.a.type);
  real_blas();
  std::atomic<i64> next = 0;
  std::atomic<bool> out_of_memory = false;
  run_on_workers(workers, [&] {
    try {
      for (i64 task = next++; task < product.batches * parts; task = next++) {
        computation(pieces[task / parts].part(task % parts, parts), *alpha, *beta, product.activation);
      }
    } catch (const std::bad_alloc&) {
      out_of_memory = true;
    }
  });
  if (out_of_memory) throw std::bad_alloc();
  return Status::Success;
}

}  // namespace

Status submit(const Product& product, device::Handle stream, int device) {
  if (product.batches < 0)
    return device::refuse_argument(fmt::format("was given a batch count of {}", product.batches));
  if (std::max({product.d.rows, product.d.columns, product.a.columns}) > INT_MAX) {
    return device::unsupported("for a dimension of 2^31 or more");
  }
  if (product.batches == 0 || product.d.rows == 0 || product.d.columns == 0) return Status::Success;
  return device::submit_library_call(stream, [product, device] { return execute(product, device); });
}

}  // namespace cuwhy::blas
