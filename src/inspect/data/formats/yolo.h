// YOLO's label files: a line for each object, with its class and then coordinates from 0 to 1.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "inspect/data/label.h"

namespace cuwhy::data {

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

YoloFile read_yolo(std::string_view text);

}  // namespace cuwhy::data
