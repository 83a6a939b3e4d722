#pragma once

#include <string>
#include <string_view>

#include "core/support/integers.h"

namespace cuwhy {

// "1 byte", "4 bytes".
std::string counted(u64 count, std::string_view noun);

// Exact up to 1 MiB ("4000 bytes"), rounded above ("232.83 GiB").
std::string byte_size(u64 bytes);

// A C++ symbol as its author wrote it; any other name comes back unchanged.
std::string demangle(std::string_view symbol);

// A demangled function's own name, without return type, namespaces, template arguments or parameters.
std::string short_function_name(std::string_view demangled);

}  // namespace cuwhy
