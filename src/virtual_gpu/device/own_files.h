#pragma once

#include <string>

#include "virtual_gpu/device/host_memory.h"
#include "virtual_gpu/device/native_stack.h"

namespace cuwhy::device {

// The path of a file that is installed beside the core library.
inline std::string own_file(const std::string& name) {
  const std::string core = frame_at(address_of(reinterpret_cast<const void*>(&frame_at))).binary;
  return core.substr(0, core.rfind('/') + 1) + name;
}

}  // namespace cuwhy::device
