// Where an undefined value began. It outlives the memory that it names.
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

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

  // The first load whose value arithmetic used. Both forms share it.
  struct FirstRead {
    std::once_flag once;
    std::string kernel;
    std::vector<Location> lines;
  };
  std::shared_ptr<FirstRead> first_read;
};

using SharedOrigin = std::shared_ptr<const Origin>;

inline SharedOrigin make_origin(Origin origin) {
  origin.first_read = std::make_shared<Origin::FirstRead>();
  origin.computed = std::make_shared<Origin>(origin);
  return std::make_shared<Origin>(std::move(origin));
}

}  // namespace cuwhy::checks
