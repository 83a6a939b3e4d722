#include "core/support/files.h"

#include <dirent.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <memory>

namespace cuwhy {

bool exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

bool is_folder(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode);
}

std::string real_path(const std::string& path) {
  char resolved[PATH_MAX];
  return realpath(path.c_str(), resolved) != nullptr ? resolved : "";
}

std::vector<FolderEntry> entries_of(const std::string& folder) {
  std::vector<FolderEntry> entries;
  DIR* listing = opendir(folder.c_str());
  if (listing == nullptr) return entries;
  while (const dirent* entry = readdir(listing)) {
    if (entry->d_name[0] == '.') continue;
    const bool is_unclear = entry->d_type == DT_LNK || entry->d_type == DT_UNKNOWN;
    entries.push_back(
        {entry->d_name, is_unclear ? is_folder(folder + '/' + entry->d_name) : entry->d_type == DT_DIR});
  }
  closedir(listing);
  std::ranges::sort(entries, {}, &FolderEntry::name);
  return entries;
}

std::string contents_of(const std::string& path) {
  const std::unique_ptr<std::FILE, decltype(&std::fclose)> file(std::fopen(path.c_str(), "re"), std::fclose);
  std::string contents;
  std::array<char, 1 << 16> chunk{};
  while (const size_t size = file ? std::fread(chunk.data(), 1, chunk.size(), file.get()) : 0)
    contents.append(chunk.data(), size);
  return contents;
}

}  // namespace cuwhy
