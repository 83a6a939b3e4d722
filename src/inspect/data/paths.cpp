#include "inspect/data/paths.h"

#include <dirent.h>
#include <strings.h>

#include <algorithm>
#include <cctype>
#include <climits>

#include "core/support/files.h"
#include "core/support/strings.h"

namespace cuwhy::data {
namespace {

constexpr auto kMissing = std::string_view::npos;

bool has_drive(std::string_view path) {
  return path.size() > 2 && std::isalpha(static_cast<unsigned char>(path[0])) != 0 && path[1] == ':' &&
         (path[2] == '/' || path[2] == '\\');
}

std::string in_any_case(const std::string& path) {
  if (path.empty() || exists(path)) return path;
  const std::string parent = folder_of(path);
  const std::string folder = in_any_case(parent);
  if (folder.empty() && !parent.empty()) return {};
  const std::string name(file_name_of(path));
  if (exists(join_path(folder, name))) return join_path(folder, name);
  std::string found;
  if (DIR* listing = opendir(folder.empty() ? "." : folder.c_str())) {
    while (const dirent* entry = readdir(listing)) {
      if (strcasecmp(entry->d_name, name.c_str()) == 0) found = join_path(folder, entry->d_name);
    }
    closedir(listing);
  }
  return found;
}

}  // namespace

std::string join_path(std::string_view folder, std::string_view path) {
  if (folder.empty() || path.starts_with('/') || has_drive(path)) return std::string(path);
  return std::string(folder) + (folder.ends_with('/') ? "" : "/") + std::string(path);
}

std::string folder_of(std::string_view path) {
  const size_t slash = path.rfind('/');
  return slash == kMissing ? "" : std::string(path.substr(0, std::max<size_t>(slash, 1)));
}

std::string_view without_suffix(std::string_view path) {
  const size_t dot = path.find_last_of("./");
  return dot != kMissing && path[dot] == '.' ? path.substr(0, dot) : path;
}

std::string absolute_path(const std::string& path) {
  const std::string resolved = real_path(path.empty() ? "." : path);
  return resolved.empty() ? path : resolved;
}

std::string portable_path(std::string_view path) {
  std::string result(path);
  std::ranges::replace(result, '\\', '/');
  if (has_drive(result)) result.replace(0, 2, "/mnt/" + lower_case(path.substr(0, 1)));
  while (result.starts_with("./") && result.size() > 2) result.erase(0, result.find_first_not_of('/', 1));
  while (result.size() > 1 && result.ends_with('/')) result.pop_back();
  return result;
}

std::string locate(std::string_view path, const std::vector<std::string>& roots) {
  if (path.size() >= PATH_MAX) return {};
  for (const std::string& root : roots) {
    // On Linux a backslash can be part of a name.
    if (path.find('\\') != kMissing && exists(join_path(root, path))) return join_path(root, path);
    std::string found = in_any_case(portable_path(join_path(root, portable_path(path))));
    if (!found.empty()) return found;
  }
  return {};
}

std::vector<std::string> folders_around(const std::string& config) {
  constexpr size_t kLevels = 4;
  std::vector<std::string> folders = {"", folder_of(config)};
  for (std::string above = absolute_path(folder_of(config)); folders.size() < 2 + kLevels;) {
    above = folder_of(above);
    if (above.size() <= 1) break;
    folders.push_back(above);
  }
  return folders;
}

}  // namespace cuwhy::data
