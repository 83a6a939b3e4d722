// Paths as configs and lists spell them, which may have been on Windows.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cuwhy::data {

// As os.path.join: an absolute `path` stands alone.
std::string join_path(std::string_view folder, std::string_view path);
std::string folder_of(std::string_view path);
std::string_view without_suffix(std::string_view path);
std::string absolute_path(const std::string& path);

// With forward slashes, and C:\x as WSL's /mnt/c/x.
std::string portable_path(std::string_view path);

// The path as it is spelled on disk, below the first of `roots` that has it in any letter case; else empty.
std::string locate(std::string_view path, const std::vector<std::string>& roots = {""});

// Where a config's relative paths may start: the current folder, then its own and those above it.
std::vector<std::string> folders_around(const std::string& config);

}  // namespace cuwhy::data
