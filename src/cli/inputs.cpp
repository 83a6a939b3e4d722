#include "cli/inputs.h"

#include <fmt/core.h>

#include <filesystem>

#include "core/support/files.h"
#include "core/support/strings.h"
#include "inspect/data/paths.h"

namespace cuwhy::cli {
namespace {

namespace fs = std::filesystem;

bool is_same(const fs::path& one, const fs::path& other) {
  std::error_code missing;
  return fs::equivalent(one, other, missing);
}

// `data` passes over hidden files and folders, Markdown and HTML.
bool is_searched(const fs::path& file, const std::string& folder) {
  const std::string name = lower_case(file.native());
  if (name.ends_with(".md") || name.ends_with(".html")) return false;
  for (fs::path path = file; path.has_relative_path(); path = path.parent_path()) {
    if (path.filename().native().starts_with('.')) return false;
    if (is_same(path.parent_path(), folder)) return true;
  }
  return false;
}

}  // namespace

std::optional<std::string> Inputs::that_has(const std::string& path) const {
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored)) return std::nullopt;
  if (is_same(path, "/dev/stdin")) return "the standard input";
  for (const std::string& word : words) {
    if (is_same(path, word) || is_same(path, word.substr(word.find('=') + 1)))
      return fmt::format("the input `{}`", word);
  }
  const fs::path as_spelled = fs::absolute(path, ignored).lexically_normal();
  for (const std::string& given : label_folders) {
    const std::string found = data::locate(given);
    if (is_same(path, found) || is_searched(as_spelled, found) || is_searched(real_path(path), found))
      return fmt::format("among the inputs in `{}`", given);
  }
  return std::nullopt;
}

}  // namespace cuwhy::cli
