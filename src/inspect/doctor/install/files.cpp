#include "inspect/doctor/install/files.h"

#include <unistd.h>

#include "core/support/files.h"

namespace cuwhy::doctor {
namespace {

constexpr int kDeepest = 64;

bool is_shared_library(const std::string& name) {
  const size_t mark = name.rfind(".so");
  return mark != std::string::npos && name.find_first_not_of(".0123456789", mark + 3) == std::string::npos;
}

bool holds_no_libraries(const std::string& name) {
  return name == "__pycache__" || name == "include" || name == "stubs" || name.ends_with("-info");
}

// "torchvision" for torchvision, torchvision.libs and torchvision.cpython-311-x86_64-linux-gnu.so.
std::string package_of(const std::string& name) { return name.substr(0, name.find('.')); }

}  // namespace

void FileSearch::walk(const std::string& folder, const std::string& label, const std::string& package,
                      int depth) {
  if (!visited_.insert(real_path(folder)).second) return;
  if (entries_ > kMostEntries || depth > kDeepest || access(folder.c_str(), R_OK | X_OK) != 0) {
    unread.push_back(folder);
    return;
  }
  for (const auto& [name, is_folder] : entries_of(folder)) {
    ++entries_;
    if (is_folder && !holds_no_libraries(name))
      walk(folder + '/' + name, label + '/' + name, package, depth + 1);
    if (!is_folder && is_shared_library(name))
      files.push_back({folder + '/' + name, label + '/' + name, package});
  }
}

// A project's folder may hold data sets and old builds beside its packages.
void FileSearch::add_root(const std::string& root, bool packages_only) {
  if (!visited_.insert(real_path(root)).second) return;
  for (const auto& [name, is_folder] : entries_of(root)) {
    const std::string path = root + '/' + name;
    if (!is_folder && is_shared_library(name)) files.push_back({path, name, package_of(name)});
    // pip leaves "~orch" behind when it is interrupted.
    if (!is_folder || holds_no_libraries(name) || name.starts_with('~')) continue;
    if (!packages_only || name.ends_with(".libs") || name == "nvidia" || exists(path + "/__init__.py"))
      walk(path, name, package_of(name), 1);
  }
}

void FileSearch::add_environment(const Python& python) {
  for (const auto& [folder, version] : python.hidden_torches) visited_.insert(real_path(folder));
  if (!python.torch.folder.empty()) walk(python.torch.folder, "torch", "torch", 1);
  for (const std::string& site : python.sites) add_root(site, false);
  for (const auto& [package, place] : python.editable) {
    if (is_folder(place)) walk(place, package, package_of(package), 1);
  }
  for (const std::string& project : python.projects) add_root(project, true);
}

void FileSearch::add_folder(const std::string& folder) {
  const std::string trimmed =
      folder.size() > 1 && folder.ends_with('/') ? folder.substr(0, folder.size() - 1) : folder;
  walk(trimmed, trimmed, std::string(file_name_of(real_path(folder))), 1);
}

}  // namespace cuwhy::doctor
