// A config and its bases, merged as MMCV and MMEngine do it.
#pragma once

#include <string>
#include <string_view>

#include "core/support/result.h"
#include "inspect/data/config/value.h"

namespace cuwhy::data::config {

struct Config {
  const Value* root = nullptr;              // A Dict, and a tree.
  std::vector<const Value*> missing_bases;  // Unknowns.
};

// `text` is the content of the file `path`: Python if that ends in .py, else YAML or JSON.
Result<Config> parse_config(std::string_view text, const std::string& path, Store& store);

Result<Config> load_config(const std::string& path, Store& store);

}  // namespace cuwhy::data::config
