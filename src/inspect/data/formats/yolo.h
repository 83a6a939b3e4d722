// YOLO's label files: a line for each object, with its class and then coordinates from 0 to 1.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "inspect/data/label.h"

namespace cuwhy::data {

// Ultralytics' `kpt_shape`.
struct Keypoints {
  size_t count = 0;
  size_t fields = 0;  // Of each: 2, or 3 with its visibility.

  bool operator==(const Keypoints&) const = default;
};

struct YoloClass {
  Label label = 0;
  u64 objects = 0;
  // Of the first:
  int line = 0;
  int column = 0;
  int end_column = 0;
};

struct YoloFlaw {
  int line = 0;  // 0 for none.
  std::string message;
};

struct YoloFile {
  std::vector<YoloClass> classes;  // In the order of their first objects.
  u64 others = 0;                  // Objects whose labels are past `kMostOddValues`.
  YoloFlaw malformed;              // The first line that is no object.
  YoloFlaw unnormalised;           // The first box outside the image.
  bool plausible = true;           // Its first line is an object, or nearly.
};

// `keypoints` is nothing if no config says whether there are any.
YoloFile read_yolo(std::string_view text, const std::optional<Keypoints>& keypoints);

}  // namespace cuwhy::data
