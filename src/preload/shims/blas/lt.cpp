#include <span>

#include "preload/shims/blas/context.h"
#include "preload/shims/blas/lt_descriptors.h"
#include "preload/shims/cuda/hints.h"
#include "virtual_gpu/blas/product.h"

namespace cuwhy::shims {
namespace {

using blas::Matrix;
using device::refuse_argument;
using device::unsupported;

// Preferences choose among algorithms, and we have one.
struct LtPreference {};

template <class Descriptor>
Status create(Descriptor** out, Descriptor initial) {
  return out == nullptr ? give(out, nullptr) : give(out, new Descriptor(initial));
}

template <class Descriptor>
Status destroy(Descriptor* descriptor) {
  delete descriptor;
  return Status::Success;
}

BLAS(cublasLtMatrixLayoutCreate, (LtLayout * *out, Type type, i64 rows, i64 columns, i64 leading_dimension)) {
  return create(out,
                {.type = type, .rows = rows, .columns = columns, .leading_dimension = leading_dimension});
}
BLAS(cublasLtMatrixLayoutInit_internal,
     (LtLayout * out, u64 /*size*/, Type type, i64 rows, i64 columns, i64 leading_dimension)) {
  return give(
      out, LtLayout{.type = type, .rows = rows, .columns = columns, .leading_dimension = leading_dimension});
}
BLAS(cublasLtMatmulDescCreate, (LtProduct * *out, int compute_type, Type scale)) {
  return create(out, {compute_type, scale});
}
BLAS(cublasLtMatmulDescInit_internal, (LtProduct * out, u64 /*size*/, int compute_type, Type scale)) {
  return give(out, LtProduct{compute_type, scale});
}
BLAS(cublasLtMatmulPreferenceCreate, (LtPreference * *out)) { return create(out, {}); }
BLAS_IS(cublasLtMatrixLayoutDestroy, destroy<LtLayout>);
BLAS_IS(cublasLtMatmulDescDestroy, destroy<LtProduct>);
BLAS_IS(cublasLtMatmulPreferenceDestroy, destroy<LtPreference>);
BLAS_IS(cublasLtMatmulPreferenceInit_internal, take_hint);
BLAS_IS(cublasLtMatmulPreferenceSetAttribute, take_hint);
BLAS_IS(cublasLtMatmulAlgoInit, take_hint);
BLAS_IS(cublasLtMatmulAlgoConfigSetAttribute, take_hint);

using Storage = std::span<u8>;

template <class T>
Storage storage(T& field) {
  return {reinterpret_cast<u8*>(&field), sizeof field};
}

// By cublasLtMatrixLayoutAttribute_t; empty for one that we lack.
Storage field_of(LtLayout& layout, unsigned attribute) {
  const std::array fields = {storage(layout.type),
                             storage(layout.order),
                             storage(layout.rows),
                             storage(layout.columns),
                             storage(layout.leading_dimension),
                             storage(layout.batches),
                             storage(layout.batch_step),
                             Storage(),
                             storage(layout.listed)};
  return attribute < fields.size() ? fields.at(attribute) : Storage();
}

// By cublasLtMatmulDescAttributes_t.
Storage field_of(LtProduct& product, unsigned attribute) {
  const auto fields = std::to_array<std::pair<unsigned, Storage>>({
      {0, storage(product.compute_type)},
      {1, storage(product.scale_type)},
      {2, storage(product.pointer_mode)},
      {3, storage(product.operation_a)},
      {4, storage(product.operation_b)},
      {7, storage(product.epilogue)},
      {8, storage(product.bias)},
      {10, storage(product.bias_batch_step)},
      {15, storage(product.multiprocessor_target)},
      {25, storage(product.fast_accumulation)},
      {26, storage(product.bias_type)},
  });
  const auto found = std::ranges::find(fields, attribute, &std::pair<unsigned, Storage>::first);
  return found == fields.end() ? Storage() : found->second;
}

template <class Descriptor>
Status set_attribute(Descriptor* descriptor, int attribute, const u8* value, u64 size) {
  if (descriptor == nullptr || value == nullptr) return refuse_argument("was given a null pointer");
  const Storage field = field_of(*descriptor, attribute);
  if (field.empty()) {
    if (std::any_of(value, value + size, [](u8 byte) { return byte != 0; }))
      descriptor->unknown_attribute = attribute;
    return Status::Success;
  }
  if (size != field.size())
    return refuse_argument(
        fmt::format("needs {} bytes for attribute {}, not {}", field.size(), attribute, size));
  std::memcpy(field.data(), value, size);
  return Status::Success;
}

template <class Descriptor>
Status get_attribute(Descriptor* descriptor, int attribute, u8* value, u64 size, u64* written) {
  if (descriptor == nullptr) return refuse_argument("was given a null pointer");
  const Storage field = field_of(*descriptor, attribute);
  if (field.empty()) return unsupported(fmt::format("for attribute {}", attribute));
  if (written != nullptr) *written = field.size();
  if (size == 0) return Status::Success;
  if (value == nullptr || size < field.size()) return refuse_argument("was given no room for its result");
  std::memcpy(value, field.data(), field.size());
  return Status::Success;
}

BLAS_IS(cublasLtMatrixLayoutSetAttribute, set_attribute<LtLayout>);
BLAS_IS(cublasLtMatrixLayoutGetAttribute, get_attribute<LtLayout>);
BLAS_IS(cublasLtMatmulDescSetAttribute, set_attribute<LtProduct>);
BLAS_IS(cublasLtMatmulDescGetAttribute, get_attribute<LtProduct>);

using Layout = const LtLayout*;

BLAS(cublasLtMatmulAlgoGetHeuristic,
     (Handle /*handle*/, const LtProduct* /*product*/, Layout /*a*/, Layout /*b*/, Layout /*c*/, Layout /*d*/,
      const LtPreference* /*preference*/, int wanted, LtHeuristic* results, int* found)) {
  if (wanted <= 0) return refuse_argument("was asked for no algorithms");
  CUWHY_TRY(give(results, LtHeuristic{}));
  return give(found, 1);
}

BLAS(cublasLtMatmulAlgoCheck, (Handle /*handle*/, const LtProduct* /*product*/, Layout /*a*/, Layout /*b*/,
                               Layout /*c*/, Layout /*d*/, const void* /*algorithm*/, LtHeuristic* result)) {
  return give(result, LtHeuristic{});
}

Status take_matrix(Matrix* out, const char* name, u64 address, Layout layout, int operation, int batches) {
  if (layout == nullptr) return refuse_argument(fmt::format("was given no layout for {}", name));
  if (layout->unknown_attribute != 0 || layout->order > LtLayout::kRowMajor)
    return unsupported("for tiled or planar matrices");
  if (layout->batches != batches && layout->batches != 1) {
    return refuse_argument(
        fmt::format("was given {} batches of {}, for {} results", layout->batches, name, batches));
  }
  const Matrix described{.name = name,
                         .address = address,
                         .type = layout->type,
                         .rows = layout->rows,
                         .columns = layout->columns,
                         .batch_step = layout->batches == 1 ? 0 : layout->batch_step,
                         .listed = layout->listed != 0};
  CUWHY_TRY(column_major(out, described,
                         layout->order == LtLayout::kRowMajor ? blas::kTranspose : blas::kPlain,
                         layout->leading_dimension));
  if (operation != blas::kPlain) *out = out->transposed();
  out->conjugate = operation == blas::kConjugateTranspose;
  return Status::Success;
}

Status check_shapes(const blas::Product& product) {
  const auto& [a, b, c, d] = std::tie(product.a, product.b, product.c, product.d);
  if (a.columns == b.rows && d.rows == a.rows && d.columns == b.columns && c.rows == d.rows &&
      c.columns == d.columns) {
    return Status::Success;
  }
  return refuse_argument(fmt::format("cannot multiply {} x {} by {} x {}, add {} x {} and store {} x {}",
                                     a.rows, a.columns, b.rows, b.columns, c.rows, c.columns, d.rows,
                                     d.columns));
}

Status take_epilogue(blas::Product& product, const LtProduct& description) {
  const int epilogue = description.epilogue;
  if ((epilogue & ~(LtProduct::kDefault | LtProduct::kRelu | LtProduct::kBias | LtProduct::kGelu)) != 0) {
    return unsupported(fmt::format("with epilogue {}", epilogue),
                       "use an epilogue of bias, ReLU and GELU alone");
  }
  if ((epilogue & LtProduct::kRelu) != 0) product.activation = blas::Activation::Relu;
  if ((epilogue & LtProduct::kGelu) != 0) product.activation = blas::Activation::Gelu;
  if ((epilogue & LtProduct::kBias) == 0) return Status::Success;
  const Type usual = product.d.type == Type::Int8 ? description.scale_type : product.d.type;
  const Type type = description.bias_type == LtProduct::kTypeOfResult ? usual : description.bias_type;
  product.bias = blas::vector("the bias", description.bias, type, product.d.rows, 1);
  product.bias->batch_step = description.bias_batch_step;
  return blas::check_type(type);
}

BLAS(cublasLtMatmul, (Handle /*handle*/, const LtProduct* description, u64 alpha, u64 a, Layout layout_a,
                      u64 b, Layout layout_b, u64 beta, u64 c, Layout layout_c, u64 d, Layout layout_d,
                      const void* /*algorithm*/, u64 /*workspace*/, u64 /*workspace_bytes*/, Handle stream)) {
  if (description == nullptr || layout_d == nullptr) return refuse_argument("was given a null descriptor");
  if (description->unknown_attribute != 0)
    return unsupported(fmt::format("with attribute {}", description->unknown_attribute));
  if (description->pointer_mode > 1) return unsupported("with a vector for alpha");
  const int batches = layout_d->batches;
  blas::Product product{.batches = batches};
  CUWHY_TRY(take_matrix(&product.a, "matrix A", a, layout_a, description->operation_a, batches));
  CUWHY_TRY(take_matrix(&product.b, "matrix B", b, layout_b, description->operation_b, batches));
  CUWHY_TRY(take_matrix(&product.c, "matrix C", c, layout_c != nullptr ? layout_c : layout_d, blas::kPlain,
                        batches));
  CUWHY_TRY(take_matrix(&product.d, "matrix D", d, layout_d, blas::kPlain, batches));
  CUWHY_TRY(check_shapes(product));
  CUWHY_TRY(take_epilogue(product, *description));
  const BlasContext context{.pointer_mode = description->pointer_mode};
  CUWHY_TRY(context.scalar(&product.alpha, "alpha", alpha, description->scale_type));
  CUWHY_TRY(context.scalar(&product.beta, "beta", beta, description->scale_type));
  return submit(product, stream, device::this_thread().device);
}

}  // namespace
}  // namespace cuwhy::shims
