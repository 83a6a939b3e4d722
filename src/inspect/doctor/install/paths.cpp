#include "inspect/doctor/install/paths.h"

#include <algorithm>

#include "core/support/files.h"

namespace cuwhy::doctor {

std::string folder_of(const std::string& path) {
  const size_t slash = path.rfind('/');
  return slash == std::string::npos ? "." : path.substr(0, std::max<size_t>(slash, 1));
}

std::string version_in_name(std::string_view path) {
  constexpr std::string_view kMark = ".so.";
  const std::string_view name = file_name_of(path);
  const size_t mark = name.find(kMark);
  return mark == std::string::npos ? "" : std::string(name.substr(mark + kMark.size()));
}

}  // namespace cuwhy::doctor
