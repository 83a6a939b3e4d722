// Finding the shared libraries of an environment or a folder.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "inspect/doctor/install/python.h"

namespace cuwhy::doctor {

struct File {
  std::string path;
  std::string label;      // As a report names it: "torchvision/_C.so".
  std::string package;    // The top folder or module that it belongs to: "torchvision".
  bool is_named = false;  // The user named this very file.
};

class FileSearch {
 public:
  static constexpr size_t kMostEntries = 2'000'000;

  void add_environment(const Python& python);
  void add_folder(const std::string& folder);

  std::vector<File> files;
  std::vector<std::string> unread;  // Folders that could not be listed, or lay past the limit.

 private:
  void add_root(const std::string& root, bool packages_only);
  void walk(const std::string& folder, const std::string& label, const std::string& package, int depth);

  std::set<std::string> visited_;
  size_t entries_ = 0;
};

}  // namespace cuwhy::doctor
