// The files that a command reads, as far as its command line tells.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace cuwhy::cli {

// Standard input is always among them.
struct Inputs {
  std::vector<std::string> words;          // Any may name a file, whole or after a `=`.
  std::vector<std::string> label_folders;  // That `data` searches.

  // How the regular file at `path` is read, under any of its names: "the input `a.json`".
  std::optional<std::string> that_has(const std::string& path) const;
};

}  // namespace cuwhy::cli
