// From the handles that a program launches to the kernels' names and code.
#pragma once

#include <span>
#include <string>

#include "preload/recorder/driver.h"

namespace cuwhy::recorder {

struct Kernel {
  const char* name = "";  // Mangled. Null until it is looked up.
  u64 identity = 0;
  u64 owner = 0;                   // An address in the binary that registered it, if one did.
  Handle module = 0;               // For `ptx_of`.
  const void* function = nullptr;  // Its host function if it was registered, else the driver's handle.
};

// None of these throws: a kernel that could not be noted has no name.
// A registered image and name stay in memory. One that is loaded may not, so its PTX is copied if --capture
// may need it.
void note_registered_module(Handle module, const void* image, u64 owner) noexcept;
void note_loaded_module(Handle module, const void* image) noexcept;
void note_loaded_file(Handle module, const char* path) noexcept;
void forget_module(Handle module) noexcept;
void note_registered_kernel(const void* function, Handle module, const char* name, u64 owner) noexcept;
void note_loaded_kernel(const void* function, Handle module, const char* name) noexcept;
void note_alias(const void* alias, const void* function) noexcept;

// An address in the binary that registered the module, else `otherwise`.
u64 owner_of(Handle module, u64 otherwise) noexcept;
Kernel runtime_kernel(const void* function) noexcept;
// Most launches need only an identity. `look_up` adds the rest, and leaves any other kernel as it is.
Kernel unnamed_kernel(const void* function) noexcept;
void look_up(Kernel& kernel) noexcept;
Kernel driver_kernel(const void* function) noexcept;

// Empty if the driver does not tell.
std::span<const u32> parameter_sizes(const Kernel& kernel);

// Empty if it has none.
std::string ptx_of(Handle module, int arch);

}  // namespace cuwhy::recorder
