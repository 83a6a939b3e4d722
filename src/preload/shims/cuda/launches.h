#pragma once

#include <span>

#include "core/support/integers.h"

namespace cuwhy::shims {

// The driver's other way to pass arguments: pairs of a tag and a value.
std::span<const u8> packed_arguments(void** extra);

}  // namespace cuwhy::shims
