// What the values of some labels show of the mistake. `run`, `scan`, `record` and `data` all go by this.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "core/support/integers.h"

namespace cuwhy::wording {

struct LabelClues {
  i64 classes = 0;
  std::optional<i64> ignored;  // Nothing if the loss cannot ignore a value.
  std::set<i64> values;        // But for the ignored one.
  std::set<i64> bad;
  bool is_mask = false;
  // There are so many labels that a class which is missing from `values` is missing from the data.
  bool is_complete = false;
  bool is_data = true;  // Otherwise the program has computed the bad ones.
};

struct LabelAdvice {
  std::string observation;
  std::string help;
  std::optional<i64> to_ignore;  // The value that the help says to ignore.
};

std::optional<LabelAdvice> advice_for(const LabelClues& clues);

}  // namespace cuwhy::wording
