// CUDA arrays. Their layout is opaque, and here each is an allocation with rows one after another.
#pragma once

#include "preload/shims/abi.h"
#include "preload/shims/entry.h"
#include "virtual_gpu/device/copy.h"

namespace cuwhy::shims {

// The place in an array, `x` bytes into a row, of a copy of this shape. It must lie inside. A shape without
// rows stands for bytes that may run on into later ones.
Status array_region(device::Region* out, Handle array, abi::Triple at, device::Shape shape);
Status array_element_bytes(u64* out, Handle array);

// The work of cudaMemcpy3DAsync.
Status submit_copy_3d(const abi::Copy3d* request, Handle stream);

}  // namespace cuwhy::shims
