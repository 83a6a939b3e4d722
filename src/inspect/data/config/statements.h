// Works out the variables that a Python config leaves behind.
#pragma once

#include <functional>

#include "inspect/data/config/syntax.h"

namespace cuwhy::data::config {

// Gives the variables of the config that a `with read_base():` block imports from, or an Unknown.
using ImportBase = std::function<Value*(const std::string& module, const Place& place)>;

// A Dict. `base` is what `_base_` means, which the config may change.
Value* variables_of(const Node& block, Value* base, const ImportBase& import_base, Store& store);

// The value that the config gives `_base_`, or null.
Value* bases_of(const Node& block, Store& store);

}  // namespace cuwhy::data::config
