// A value as a label file holds it.
#pragma once

#include <cmath>
#include <string>

#include "inspect/data/request.h"

namespace cuwhy::data {

// Holds every 64-bit integer and every double exactly.
using Label = long double;

inline bool is_whole(Label value) { return std::isfinite(value) && value == std::floor(value); }

// Only such a value can be a class, or be ignored.
inline bool is_small_whole(Label value) {
  return value >= -kMostClasses && value <= kMostClasses && value == static_cast<i64>(value);
}

// How many different values are told apart that are not small whole numbers, and so cannot be classes.
inline constexpr size_t kMostOddValues = 256;

// Rising, with NaN last.
struct LabelOrder {
  bool operator()(Label a, Label b) const { return !std::isnan(a) && (std::isnan(b) || a < b); }
};

// "255", "0.5", "nan".
std::string label_text(Label value);

}  // namespace cuwhy::data
