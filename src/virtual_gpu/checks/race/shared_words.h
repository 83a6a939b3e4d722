#pragma once

#include <vector>

#include "core/support/integers.h"

namespace cuwhy::checks {

// A value for each word of a block's shared arrays.
template <class Value>
class SharedWords {
 public:
  Value* of(u32 array, u64 size) {
    if (array >= arrays_.size()) arrays_.resize(array + 1);
    arrays_[array].resize(size / sizeof(u32) + 1);
    return arrays_[array].data();
  }
  const std::vector<std::vector<Value>>& by_array() const { return arrays_; }
  void clear() {
    for (std::vector<Value>& words : arrays_) words.clear();
  }

 private:
  std::vector<std::vector<Value>> arrays_;
};

}  // namespace cuwhy::checks
