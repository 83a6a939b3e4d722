#include "preload/shims/python_api/torch_abi.h"

#include <dlfcn.h>

namespace cuwhy::torch {

std::optional<Abi> Abi::find(void* library) {
  bool complete = true;
  const auto look_up = [&complete]<class Pointer>(Pointer& pointer, void* scope, const char* name) {
    pointer = reinterpret_cast<Pointer>(dlsym(scope, name));
    complete &= pointer != nullptr;
  };
  Abi abi{};
  look_up(abi.get_dim, library, "aoti_torch_get_dim");
  look_up(abi.get_sizes, library, "aoti_torch_get_sizes");
  look_up(abi.get_strides, library, "aoti_torch_get_strides");
  look_up(abi.get_dtype, library, "aoti_torch_get_dtype");
  look_up(abi.get_data_ptr, library, "aoti_torch_get_data_ptr");
  look_up(abi.get_storage_size, library, "aoti_torch_get_storage_size");
  look_up(abi.get_storage_offset, library, "aoti_torch_get_storage_offset");
  look_up(abi.dtype_element_size, library, "aoti_torch_dtype_element_size");
  look_up(abi.create_tensor_from_blob, library, "aoti_torch_create_tensor_from_blob");
  look_up(abi.empty_strided, library, "aoti_torch_empty_strided");
  look_up(abi.reinterpret_tensor, library, "aoti_torch__reinterpret_tensor");
  look_up(abi.delete_tensor_object, library, "aoti_torch_delete_tensor_object");
  look_up(abi.to_python, library, "_Z16THPVariable_WrapRKN2at10TensorBaseE");
  look_up(abi.build_value, RTLD_DEFAULT, "Py_BuildValue");
  look_up(abi.release_gil, RTLD_DEFAULT, "PyEval_SaveThread");
  look_up(abi.take_gil, RTLD_DEFAULT, "PyEval_RestoreThread");
  abi.parallel_for = reinterpret_cast<decltype(abi.parallel_for)>(dlsym(library, "torch_parallel_for"));
  return complete ? std::optional(abi) : std::nullopt;
}

}  // namespace cuwhy::torch
