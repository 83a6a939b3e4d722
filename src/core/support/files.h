// The file system, without <filesystem>, which is slow to compile.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cuwhy {

// What follows the last slash.
inline std::string_view file_name_of(std::string_view path) { return path.substr(path.rfind('/') + 1); }

bool exists(const std::string& path);
bool is_folder(const std::string& path);

// Absolute, and without links. Empty if there is no such file.
std::string real_path(const std::string& path);

struct FolderEntry {
  std::string name;
  bool is_folder = false;  // Or a link to one.
};

// By name, and without those that start with a dot. None if it cannot be read.
std::vector<FolderEntry> entries_of(const std::string& folder);

// Empty if it cannot be read. It has no limit of size, so it is not for files that the user names.
std::string contents_of(const std::string& path);

}  // namespace cuwhy
