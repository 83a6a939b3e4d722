// The part of PyTorch's stable C interface, torch/csrc/inductor/aoti_torch/c/shim.h, that host operators use.
// A function that can fail returns 0, or prints PyTorch's exception and returns 1.
#pragma once

#include <optional>

#include "core/support/integers.h"

namespace cuwhy::torch {

// An at::Tensor, which is one pointer.
struct Tensor {
  void* implementation;
};

inline constexpr i32 kCpu = 0;
inline constexpr i32 kCuda = 1;
inline constexpr i32 kLong = 4;

struct Abi {
  // Looks in this library and in those that it needs. Nothing for a release that lacks a function.
  static std::optional<Abi> find(void* library);

  i32 (*get_dim)(Tensor*, i64*);
  i32 (*get_sizes)(Tensor*, i64**);
  i32 (*get_strides)(Tensor*, i64**);
  i32 (*get_dtype)(Tensor*, i32*);
  i32 (*get_data_ptr)(Tensor*, void**);
  i32 (*get_storage_size)(Tensor*, i64*);
  i32 (*get_storage_offset)(Tensor*, i64*);
  u64 (*dtype_element_size)(i32 type);
  i32 (*create_tensor_from_blob)(void* data, i64 axes, const i64* sizes, const i64* strides, i64 offset,
                                 i32 type, i32 device_type, i32 device, Tensor** made);
  i32 (*empty_strided)(i64 axes, const i64* sizes, const i64* strides, i32 type, i32 device_type, i32 device,
                       Tensor** made);
  i32 (*reinterpret_tensor)(Tensor*, i64 axes, const i64* sizes, const i64* strides, i64 offset,
                            Tensor** made);
  i32 (*delete_tensor_object)(Tensor*);
  // Of torch/csrc/stable/c/shim.h. Null before PyTorch 2.10.
  i32 (*parallel_for)(i64 begin, i64 end, i64 grain, void (*visit)(i64, i64, void*), void* context);

  // These are outside that interface: THPVariable_Wrap, and CPython's own.
  void* (*to_python)(const Tensor*);
  void* (*build_value)(const char* format, ...);
  void* (*release_gil)();
  void (*take_gil)(void*);
};

}  // namespace cuwhy::torch
