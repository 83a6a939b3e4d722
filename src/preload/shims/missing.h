// Entry points that we lack.
#pragma once

#include "preload/shims/entry.h"

namespace cuwhy::shims {

// Records a call of `name` as unchecked, and gives a function that fails in its place.
Function log_missing(Api api, const char* name) noexcept;

}  // namespace cuwhy::shims
