#include "inspect/data/rules.h"

#include <fmt/core.h>

namespace cuwhy::data {

// In the order of MMSegmentation's LoadAnnotations, which changed with 1.0.
Label Rules::label_of(Label value) const {
  if (!is_small_whole(value)) return value;
  i64 label = static_cast<i64>(value);
  const auto remap = [&] {
    if (const auto entry = mapping.find(label); entry != mapping.end()) label = entry->second;
  };
  if (is_mmseg()) label = static_cast<u8>(label);
  if (loader != Loader::Mmseg1) remap();
  if (reduce_zero_label) label = label == 0 || label == kVoid ? kVoid : label - 1;
  if (loader == Loader::Mmseg1) remap();
  return label;
}

Fit Rules::fit_of_label(Label label) const {
  if (!is_whole(label)) return Fit::Bad;
  if (ignore && label == *ignore) return Fit::Ignored;
  if (!classes) return Fit::Unknown;
  return label >= 0 && label < *classes ? Fit::Class : Fit::Bad;
}

Fit Rules::fit_of(Label value) const {
  const Fit fit = fit_of_label(label_of(value));
  // Cut to a byte, it would be trained as some other class.
  return fit == Fit::Class && is_mmseg() && (value < 0 || value > kVoid) ? Fit::Bad : fit;
}

std::string Rules::name_of(Label label) const {
  return is_whole(label) && label >= 0 && label < names.size() ? names[static_cast<size_t>(label)] : "";
}

std::string Rules::valid_labels_text() const {
  if (!classes) return "a label is a whole number";
  const std::string range =
      *classes == 1 ? "the only valid label is 0" : fmt::format("the valid labels are 0 to {}", *classes - 1);
  return ignore ? fmt::format("{}, and {} to be ignored", range, *ignore) : range;
}

}  // namespace cuwhy::data
