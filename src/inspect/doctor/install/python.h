// What is installed for a Python interpreter, as python/cuwhy/survey.py finds it.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/support/result.h"

namespace cuwhy::doctor {

struct Torch {
  std::string folder;  // Empty if there is no PyTorch.
  std::string version;
  std::string cuda;  // Empty for a build without CUDA.
  std::string hip;
};

struct Python {
  using Table = std::map<std::string, std::string>;

  std::string executable;  // Empty if no environment is inspected.
  std::string version;
  std::vector<std::string> suffixes;  // Of the extension modules that it imports.
  std::vector<std::string> sites;     // site-packages folders.
  std::vector<std::string> projects;  // Other folders on its path, which may hold anything.
  Table editable;                     // Package to folder.
  Table packages;                     // Name to version.
  Table wants_torch;                  // Name to the range of versions that it was built for.
  Table hidden_torches;               // Folder to version, of those later on the path.
  Table overwritten;                  // A library to the two packages that both install it.
  Torch torch;
};

Result<Python> survey_python(const std::string& command);

}  // namespace cuwhy::doctor
