// Moves plain tensors between the host and the device, for python/cuwhy/compat/transfer.py. For anything
// unusual these give None, and Python takes the long way, which also words the errors.
#include <algorithm>
#include <span>
#include <string_view>
#include <vector>

#include "preload/shims/python_api/export.h"
#include "preload/shims/python_api/operands.h"
#include "preload/shims/python_api/torch_abi.h"
#include "virtual_gpu/device/host_operators.h"
#include "virtual_gpu/device/work/host_team.h"
#include "virtual_gpu/device/work/special_floats.h"

namespace cuwhy {
namespace {

using torch::Tensor;

torch::Abi abi;

// In the form of `HostWork::tensors`.
thread_local std::vector<u64> viewed;
thread_local std::vector<u64> operands;
thread_local std::vector<i64> viewed_layouts;

struct Values {
  u64 address;
  u64 size;
  i32 type;
};
// Those of `viewed` and `operands` that are no indices.
thread_local std::vector<Values> viewed_values;
thread_local std::vector<Values> operand_values;

struct Layout {
  explicit Layout(Tensor& tensor) {
    abi.get_dim(&tensor, &axes);
    abi.get_sizes(&tensor, &sizes);
    abi.get_strides(&tensor, &strides);
    abi.get_dtype(&tensor, &type);
    abi.get_data_ptr(&tensor, &data);
    abi.get_storage_size(&tensor, &storage_bytes);
    abi.get_storage_offset(&tensor, &storage_offset);
    element_bytes = abi.dtype_element_size(type);
    for (i64 axis = 0; axis < axes; ++axis) {
      count *= sizes[axis];
      span += (sizes[axis] - 1) * strides[axis];
    }
  }

  bool is_in_storage() const {
    return count != 0 && (storage_offset + span) * element_bytes <= static_cast<u64>(storage_bytes);
  }

  // Whether its elements fill their span, in whatever order.
  bool is_dense() const {
    u64 filled = 1;
    for (i64 round = 0; round < axes && filled < count; ++round) {
      for (i64 axis = axes; axis-- > 0;) {
        if (static_cast<u64>(strides[axis]) == filled) filled *= sizes[axis];
      }
    }
    return filled == count;
  }

  void describe(std::vector<u64>& words, const void* on_device, device::Use use) const {
    words.insert(words.end(), {reinterpret_cast<u64>(on_device), element_bytes,
                               static_cast<u64>(device::Elements::NoFloats), static_cast<u64>(use),
                               static_cast<u64>(axes)});
    words.insert(words.end(), sizes, sizes + axes);
    words.insert(words.end(), strides, strides + axes);
  }

  std::span<u8> bytes() const { return {static_cast<u8*>(data), span * element_bytes}; }

  i64 axes = 0;
  i64* sizes = nullptr;
  i64* strides = nullptr;
  i32 type = 0;
  void* data = nullptr;
  i64 storage_bytes = 0;
  i64 storage_offset = 0;
  u64 element_bytes = 0;
  u64 count = 1;
  u64 span = 1;  // In elements.
};

Tensor* view_on_host(Tensor tensor) {
  const Layout layout(tensor);
  if (!layout.is_in_storage()) return nullptr;
  const auto address = reinterpret_cast<u64>(layout.data);
  u8* data = device::settled_extent(address).bytes_at(address, layout.bytes().size());
  Tensor* view = nullptr;
  if (data != nullptr) {
    layout.describe(viewed, layout.data, device::Use::Read);
    if (layout.type != torch::kLong) viewed_values.push_back({address, layout.bytes().size(), layout.type});
    constexpr i64 kWidestVector = 16;
    viewed_layouts.insert(viewed_layouts.end(),
                          {layout.type, layout.storage_offset % kWidestVector, layout.axes});
    viewed_layouts.insert(viewed_layouts.end(), layout.sizes, layout.sizes + layout.axes);
    viewed_layouts.insert(viewed_layouts.end(), layout.strides, layout.strides + layout.axes);
    abi.create_tensor_from_blob(data, layout.axes, layout.sizes, layout.strides, 0, layout.type, torch::kCpu,
                                0, &view);
  }
  return view;
}

// A second tensor keeps the storage. Python never sees it, so that dropping it needs no GIL.
bool hand_over(Tensor& tensor, const Layout& layout, u64 address) {
  Tensor* keeper = nullptr;
  return layout.bytes().size() == static_cast<u64>(layout.storage_bytes) &&
         abi.reinterpret_tensor(&tensor, layout.axes, layout.sizes, layout.strides, 0, &keeper) == 0 &&
         device::take_over(address, layout.bytes(),
                           std::shared_ptr<Tensor>(keeper, abi.delete_tensor_object));
}

// A weight's gradient is often much larger than what it is summed from, and that is then quicker to search.
bool is_finite_by_operands(const Layout& result, device::Elements elements, const char* maker) {
  constexpr std::array<std::string_view, 3> kSumsOfProducts = {"mm", "bmm", "embedding_dense_backward"};
  constexpr u64 kLeastSaving = 2;
  if (maker == nullptr || std::ranges::count(kSumsOfProducts, maker) == 0) return false;
  u64 bytes = 0;
  for (const Values& operand : operand_values) bytes += operand.size;
  const auto is_moderate = [&](const Values& operand) {
    const u8* data =
        device::address_space().extent_at(operand.address).bytes_at(operand.address, operand.size);
    return operand.type == result.type && data != nullptr &&
           device::are_moderate({data, operand.size}, elements);
  };
  return bytes != 0 && bytes * kLeastSaving < result.bytes().size() &&
         std::ranges::all_of(operand_values, is_moderate);
}

bool is_finite(const Layout& result, device::Elements elements, const char* maker) {
  return device::flags_stayed_clear() || is_finite_by_operands(result, elements, maker) ||
         !device::holds_non_finite(result.bytes(), elements);
}

Tensor* move_to_device(Tensor tensor, int gpu, device::Elements elements, bool gives_up_storage,
                       const char* maker, u64 stream) {
  const Layout layout(tensor);
  Tensor* moved = nullptr;
  if (!layout.is_in_storage() || !layout.is_dense() || !is_finite(layout, elements, maker) ||
      !device::can_allocate_quietly(gpu, layout.bytes().size()) ||
      abi.empty_strided(layout.axes, layout.sizes, layout.strides, layout.type, torch::kCuda, gpu, &moved) !=
          0) {
    return nullptr;
  }
  void* data = nullptr;
  abi.get_data_ptr(moved, &data);
  const auto address = reinterpret_cast<u64>(data);
  if (!gives_up_storage || !hand_over(tensor, layout, address))
    device::fill_fresh(address, layout.bytes(), device::Elements::NoFloats);
  if (maker != nullptr) {
    layout.describe(operands, data, device::Use::Write);
    device::note_host_work({.name = maker,
                            .stream = stream,
                            .tensors = operands.data(),
                            .length = operands.size(),
                            .device = gpu});
  }
  return moved;
}

// `make` may wait for the device, so it runs without the GIL.
template <class Make>
void* for_python(Make make) {
  void* thread = abi.release_gil();
  Tensor* made = make();
  abi.take_gil(thread);
  if (made == nullptr) return abi.build_value("");
  void* object = abi.to_python(made);
  abi.delete_tensor_object(made);
  return object;
}

}  // namespace

u64 settle_operands() {
  device::ignore_float_flags();
  operands.swap(viewed);
  viewed.clear();
  operand_values.swap(viewed_values);
  viewed_values.clear();
  const u64 digest = std::hash<std::string_view>()(
      {reinterpret_cast<const char*>(viewed_layouts.data()), viewed_layouts.size() * sizeof(i64)});
  viewed_layouts.clear();
  return digest;
}

CUWHY_PYTHON_API bool cuwhy_find_torch_abi(void* library) noexcept {
  const std::optional<torch::Abi> found = torch::Abi::find(library);
  if (found) abi = *found;
  device::use_team(abi.parallel_for);
  return found.has_value();
}

CUWHY_PYTHON_API void cuwhy_watch_float_flags() noexcept { device::watch_next_operator(); }

CUWHY_PYTHON_API void* cuwhy_view_on_host(void* tensor) noexcept {
  return for_python([&] { return view_on_host({tensor}); });
}

// With a `maker`, the tensor is that operator's one result, and its work is noted here.
CUWHY_PYTHON_API void* cuwhy_move_to_device(void* tensor, int gpu, int elements, bool gives_up_storage,
                                            const char* maker, u64 stream) noexcept {
  return for_python([&] {
    return move_to_device({tensor}, gpu, static_cast<device::Elements>(elements), gives_up_storage, maker,
                          stream);
  });
}

}  // namespace cuwhy
