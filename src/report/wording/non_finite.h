// The words for where an infinity or a NaN was made.
#pragma once

#include "core/finding/finding.h"

namespace cuwhy::wording {

struct NonFiniteStep {
  Step step;
  std::string type;  // "float16"; empty if it is unknown.
  bool is_from_host = false;
  bool is_backward = false;
  bool was_given_nan = false;
  bool was_given_infinity = false;
  bool was_given_mask = false;  // Minus infinity, and nothing worse.
};

// A finding with a message, a trail and help. `infinity` is the one that a NaN was made from, or null. Its
// phase is "loading" if the value came from the host.
Finding non_finite_story(const NonFiniteStep& last, const NonFiniteStep* infinity);

// Why the operator made it, where that follows from its domain. Otherwise empty.
std::string reason_for(const NonFiniteStep& made);

}  // namespace cuwhy::wording
