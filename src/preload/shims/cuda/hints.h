#pragma once

#include "preload/shims/entry.h"

namespace cuwhy::shims {

// For a call that only tunes a GPU's speed. Its arguments, whatever they are, stay unread.
inline Status take_hint() { return Status::Success; }

}  // namespace cuwhy::shims
