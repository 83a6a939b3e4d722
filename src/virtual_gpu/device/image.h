// Finds the PTX in whatever a program hands over as device code.
#pragma once

#include <string>
#include <vector>

#include "core/binary/fatbin.h"
#include "virtual_gpu/device/status.h"

namespace cuwhy::device {

struct Ptx {
  std::string text;
  // If there is none:
  Status status = Status::Success;
  std::string reason;
  std::string help;
  u32 register_limit = binary::kNoRegisterLimit;  // Of the fat binary that it lay in.
};

// PTX text or a fat binary. A cubin is recognised, and refused.
Ptx ptx_in(binary::Bytes image);
// The same, or nvcc's wrapper of a fat binary, of unknown size.
Ptx ptx_at(const void* image);

// Several modules as one.
Ptx linked(std::span<const std::string> modules);

// What the headers of an image tell, without unpacking it.
struct ImageOutline {
  bool has_ptx = true;
  int target = 0;                 // Of the code that this GPU would use, as 10 x major + minor.
  bool is_built_apart = false;    // A real GPU would use machine code of another architecture than the PTX's.
  bool has_machine_code = false;  // For this GPU.
  bool is_relocatable = false;    // It was compiled separately, and linked.
  u32 register_limit = binary::kNoRegisterLimit;  // If a GPU would compile its PTX.
  std::vector<int> unusable;  // The architectures that it was built for, if this GPU can run none of them.
};

ImageOutline outline_at(const void* image);

// What the machine code that this GPU would run says of a kernel in its metadata. 0 if there is none.
u32 registers_of(const void* image, std::string_view kernel);

// What to do about a kernel that this file has as machine code only. The file may be unknown.
std::string advice_without_ptx(std::string_view file);

}  // namespace cuwhy::device
