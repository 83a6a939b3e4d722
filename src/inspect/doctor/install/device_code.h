// The GPU code in a binary, from the headers of its images.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/binary/elf.h"

namespace cuwhy::doctor {

using Module = binary::Fatbin;  // What one source file was compiled to.

// Each part is whole fat binaries that follow each other, or a cubin. Empty if there is no GPU code.
using DeviceCode = std::vector<binary::Bytes>;

DeviceCode device_code_in(binary::Bytes file, const binary::Elf& elf);

// Reading stops after a module for which `is_enough` holds. Modules with no PTX or machine code are left out.
Result<std::vector<Module>> read_modules(const DeviceCode& parts,
                                         const std::function<bool(const Module&)>& is_enough = {});

// "sm_90a", "compute_80".
std::string target_of(const binary::Image& image);

// "8.8".
std::string isa_of(const binary::Image& ptx);

bool fits(const binary::Image& image, int arch);
bool has_ptx(const Module& module);

// The CUDA release that compiled them, such as "12.9". Empty if they do not say.
std::string toolkit_of(const std::vector<Module>& modules);

}  // namespace cuwhy::doctor
