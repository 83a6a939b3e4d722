// The binaries that are loaded in this process.
#pragma once

#include <link.h>

#include <string>
#include <vector>

#include "core/support/integers.h"

namespace cuwhy::recorder {

struct Object {
  u64 begin = 0;
  u64 end = 0;
  u64 base = 0;
  const char* path = "";  // Empty for the program itself.
  const Elf64_Dyn* dynamic = nullptr;

  bool holds(u64 address) const { return address - begin < end - begin; }
};

// Empty if the address is in none, as in generated code.
Object object_at(u64 address);
const Object& own_object();
std::vector<std::string> loaded_paths();
std::vector<Object> loaded_objects();

// Whether a name that it imports or exports has this part.
bool has_symbol_with(const Object& object, std::string_view part);

// The symbol versions that it asks of CUDA's libraries, such as "libcudart.so.12".
std::vector<const char*> cuda_versions_needed(const Object& object);

inline u64 address_of(const void* pointer) { return reinterpret_cast<u64>(pointer); }

template <class T>
const T* pointer_to(u64 address) {
  return reinterpret_cast<const T*>(address);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace cuwhy::recorder
