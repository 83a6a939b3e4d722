// Joins modules that were compiled separately.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/support/result.h"

namespace cuwhy::ptx {

// One text that holds them all, in which each keeps its private names and its source files. A name that none
// defines is left for the thread that reaches it.
Result<std::string> link(std::span<const std::string> modules);
// The parts of such a text, each a module again.
std::vector<std::string_view> units_of(std::string_view linked);

}  // namespace cuwhy::ptx
