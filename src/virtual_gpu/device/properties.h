// What a program can ask about a GPU.
#pragma once

#include "virtual_gpu/device/status.h"

namespace cuwhy::device {

// `attribute` is a cudaDeviceAttr or a CUdevice_attribute: they agree.
Status device_attribute(int* out, int attribute, int device);

// Fills a cudaDeviceProp as this major version of CUDA lays it out.
Status device_properties(void* out, int device, int major);

}  // namespace cuwhy::device
