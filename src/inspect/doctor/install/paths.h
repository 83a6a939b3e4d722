// What a library's path tells.
#pragma once

#include <string>
#include <string_view>

namespace cuwhy::doctor {

// "." for a bare name.
std::string folder_of(const std::string& path);

// "9.10.2" for libcudnn.so.9.10.2.
std::string version_in_name(std::string_view path);

}  // namespace cuwhy::doctor
