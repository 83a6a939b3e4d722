#pragma once

#include <string_view>

#include "inspect/data/config/value.h"

namespace cuwhy::data::config {

// The first document of YAML or JSON text. Throws a Refusal.
Value* parse_yaml(std::string_view text, const std::string* file, Store& store);

}  // namespace cuwhy::data::config
