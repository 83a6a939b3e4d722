#include "core/finding/stack.h"

#include <algorithm>

namespace cuwhy {

bool may_be_forward_of(const Stack& forward, const Stack& backward) {
  const auto applies_a_function = [](const Frame& frame) {
    return frame.location.file.ends_with("torch/autograd/function.py");
  };
  return std::ranges::none_of(backward, applies_a_function) ||
         std::ranges::any_of(forward, applies_a_function);
}

}  // namespace cuwhy
