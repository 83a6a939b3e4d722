// Where an undefined value began. It outlives the memory that it names.
#pragma once

#include <memory>
#include <string>

#include "core/finding/stack.h"

namespace cuwhy::checks {

struct Origin {
  enum class Kind : u8 { Allocation, SharedArray, DynamicShared, LocalArrays, AbsentLane };

  Kind kind{};
  u64 size = 0;
  SharedStack allocated_at;
  std::string name;    // Of a shared array, mangled.
  std::string kernel;  // Of an array, mangled.
  // What a value gets in its place once arithmetic has used it, and so it is no padding. Null in that one.
  std::shared_ptr<const Origin> computed;
};

using SharedOrigin = std::shared_ptr<const Origin>;

inline SharedOrigin make_origin(Origin origin) {
  origin.computed = std::make_shared<Origin>(origin);
  return std::make_shared<Origin>(std::move(origin));
}

}  // namespace cuwhy::checks
