// COCO's annotation files, for detection, keypoints or panoptic segments. Only the categories are kept.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "core/support/integers.h"
#include "core/support/result.h"

namespace cuwhy::data {

// An id as Python compares it: 1 and 1.0 are the same, and "1" is another.
struct CocoId {
  bool is_number = false;
  double number = 0;
  std::string text;  // Of what is not a number: `"1"`, `null`, `missing`.

  bool operator<(const CocoId& other) const;
  std::string spelled() const;
};

struct CocoCategory {
  CocoId id;
  std::string name;
};

struct CocoUse {
  u64 count = 0;
  // Of the first annotation:
  u64 index = 0;
  u64 offset = 0;
  std::string annotation_id;
  std::string image_id;
};

struct CocoFile {
  bool is_coco = false;  // An annotation has a `category_id`, or there are lists of images and categories.
  std::vector<CocoCategory> categories;
  std::map<CocoId, CocoUse> uses;
};

// The text must be followed by a NUL.
Result<CocoFile> read_coco(std::string_view text);

}  // namespace cuwhy::data
