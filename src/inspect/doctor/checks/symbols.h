// What the name of a symbol that cannot be resolved tells.
#pragma once

#include <optional>
#include <string>

#include "inspect/doctor/install/loader.h"

namespace cuwhy::doctor {

bool is_torch_symbol(std::string_view symbol);
bool is_python_symbol(std::string_view symbol);
bool is_driver_symbol(std::string_view symbol);

// Demangled, with std::string by that name.
std::string readable(std::string_view symbol);

// Whether it names the std::string or std::list of _GLIBCXX_USE_CXX11_ABI=1.
bool uses_cxx11_abi(std::string_view symbol);

// A function of the same name that the process does have.
struct Namesake {
  const Library* library = nullptr;
  std::string_view symbol;
  bool differs_only_in_abi = false;
};

std::optional<Namesake> find_namesake(const Process& process, std::string_view symbol);

}  // namespace cuwhy::doctor
