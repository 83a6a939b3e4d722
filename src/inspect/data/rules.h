// What a loader makes of the values in label files, and which of the results the loss accepts.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "inspect/data/formats/yolo.h"
#include "inspect/data/label.h"
#include "report/labels.h"

namespace cuwhy::data {

using report::Fit;

// What `reduce_zero_label` turns 0 into, and the usual value to ignore.
inline constexpr i64 kVoid = 255;

enum class Loader : u8 { Unknown, Mmseg0, Mmseg1, Mmdet, Ultralytics };

struct Rules {
  Loader loader = Loader::Unknown;
  std::optional<i64> classes;
  std::optional<i64> ignore;
  bool reduce_zero_label = false;
  bool zero_is_unlabelled = false;  // The dataset is one that `reduce_zero_label` is meant for.
  std::map<i64, i64> mapping;       // For a subset of a dataset's classes.
  std::vector<std::string> names;   // By label.
  bool names_are_assumed = false;   // They are those of a built-in dataset, whose source users often edit.
  std::optional<Keypoints> keypoints;
  std::vector<std::string> arrays;  // Those to check in a file with several, if the user chose.

  bool operator==(const Rules&) const = default;

  bool is_mmseg() const { return loader == Loader::Mmseg0 || loader == Loader::Mmseg1; }
  Label label_of(Label value) const;
  Fit fit_of_label(Label label) const;
  Fit fit_of(Label value) const;
  std::string name_of(Label label) const;
  // "the valid labels are 0 to 18, and 255 to be ignored".
  std::string valid_labels_text() const;
};

}  // namespace cuwhy::data
