// Places in the user's program.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/support/integers.h"

namespace cuwhy {

struct Location {
  std::string file;
  int line = 0;
  int column = 0;  // From 1; 0 when unknown.
  std::string function;
  int end_column = 0;  // One past the expression's last byte, if it ends on the same line.

  bool operator==(const Location&) const = default;
};

// A native frame is recorded as binary and offset, and gets its location when the records are merged.
struct Frame {
  Location location;
  std::string binary;  // Empty for a Python frame.
  u64 offset = 0;      // Of the call instruction, as the binary's own symbols count addresses.
};

using Stack = std::vector<Frame>;  // Innermost first.
using SharedStack = std::shared_ptr<const Stack>;

// An autograd node is noted at the next CUDA call. If a custom Function made none, that call is another's.
bool may_be_forward_of(const Stack& forward, const Stack& backward);

}  // namespace cuwhy
