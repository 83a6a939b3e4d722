#include "report/wording/label_advice.h"

#include <fmt/core.h>

#include <cstdlib>

namespace cuwhy::wording {
namespace {

using Advice = std::optional<LabelAdvice>;

constexpr i64 kWhite = 255;
constexpr i64 kMostClassesSeenWhole = 1000;

Advice black_and_white(const LabelClues& clues, i64 /*bad*/) {
  if (clues.classes > 2 || clues.values != std::set<i64>{0, kWhite}) return std::nullopt;
  return LabelAdvice{"the masks hold only 0 and 255, so they are black and white",
                     "turn 255 into 1, with `mask > 0`"};
}

Advice void_value(const LabelClues& clues, i64 bad) {
  if (!std::set<i64>{kWhite, -100, 65535}.contains(bad)) return std::nullopt;
  if (bad == clues.classes && bad != kWhite) return std::nullopt;
  const std::string observation =
      fmt::format("{} usually marks {} to leave out", bad, clues.is_mask ? "pixels" : "labels");
  if (!clues.ignored) return LabelAdvice{observation, "mask those out before this operator"};
  return LabelAdvice{observation, fmt::format("give the loss `ignore_index={}`", bad), bad};
}

Advice shifted_void(const LabelClues& clues, i64 bad) {
  const i64 marker = bad == kWhite - 1 ? kWhite : clues.ignored.value_or(bad);
  if (std::abs(bad - marker) != 1 || bad == clues.classes || marker == 0) return std::nullopt;
  return LabelAdvice{fmt::format("{} is what becomes of {} when all labels are shifted by 1", bad, marker),
                     "shift only the real labels"};
}

// It is a marker only if the labels leave no class for it.
Advice minus_one(const LabelClues& clues, i64 bad) {
  if (bad != -1 || !clues.is_data) return std::nullopt;
  if (clues.classes == 2 && clues.values == std::set<i64>{-1, 1} && clues.is_complete)
    return LabelAdvice{"the labels are -1 and 1", "turn -1 into 0"};
  if (!clues.values.contains(clues.classes - 1) && clues.is_complete)
    return LabelAdvice{
        fmt::format("-1 appears and {} does not, so the labels seem to count from -1", clues.classes - 1),
        "add 1 to each, or look for a needless subtraction"};
  // No batch has the first and the last word of a vocabulary.
  if (clues.ignored && clues.classes > kMostClassesSeenWhole && !clues.is_complete) {
    return LabelAdvice{
        fmt::format("-1 often marks labels to leave out, but this loss ignores {}", *clues.ignored),
        "if it does here, give the loss `ignore_index=-1`", bad};
  }
  if (!clues.ignored || !clues.values.contains(0) || !clues.values.contains(clues.classes - 1))
    return std::nullopt;
  return LabelAdvice{
      fmt::format(
          "the labels have both 0 and {}, so -1 marks a missing one, or a name that a look-up did not find",
          clues.classes - 1),
      "correct such a name; if it is meant to be left out, give the loss `ignore_index=-1`", bad};
}

Advice one_too_many(const LabelClues& clues, i64 bad) {
  if (bad != clues.classes || !clues.is_data) return std::nullopt;
  if (!clues.values.contains(0) && clues.is_complete && clues.classes > 1) {
    return LabelAdvice{fmt::format("0 never appears and {} does, so the labels seem to count from 1", bad),
                       clues.is_mask ? "subtract 1 from each label, as `reduce_zero_label=True` does"
                                     : "subtract 1 from each class"};
  }
  if (clues.classes > 1 && (!clues.is_mask || !clues.values.contains(0))) return std::nullopt;
  return LabelAdvice{
      fmt::format("the only bad label is {}, so one class, such as the background, may not be counted", bad),
      clues.classes == 1 ? "give the model 2 classes, or use one output with a sigmoid"
                         : fmt::format("if it is a real class, give the model {} classes", bad + 1)};
}

}  // namespace

std::optional<LabelAdvice> advice_for(const LabelClues& clues) {
  if (clues.bad.size() != 1) return std::nullopt;
  for (const auto guess : {black_and_white, void_value, shifted_void, minus_one, one_too_many}) {
    if (Advice advice = guess(clues, *clues.bad.begin())) return advice;
  }
  return std::nullopt;
}

}  // namespace cuwhy::wording
