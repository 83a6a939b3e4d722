// Python's tracebacks, as Python, IPython, Rich and pytest print them.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/finding/stack.h"

namespace cuwhy::triage {

struct Traceback {
  Stack stack;
  std::string text;  // Each frame's file, function and line of code.
  std::string call;  // The same for the innermost frame alone.
  std::optional<int> spawned_rank;
};

// The one that the repaired text ends with, if it does.
std::optional<Traceback> traceback_ending(std::string_view text);

// The exception of the one that the repaired text starts with: "KeyError: 'image'". Empty if it is cut off.
std::string exception_of(std::string_view text);

}  // namespace cuwhy::triage
