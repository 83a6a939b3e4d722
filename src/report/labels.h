// What `cuwhy data` counted and drew.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/support/integers.h"

namespace cuwhy::report {

// Unknown where the number of classes is.
enum class Fit : u8 { Class, Ignored, Bad, Unknown };

inline constexpr auto kFitNames = std::to_array<std::string_view>({"class", "ignored", "bad", "unknown"});

inline std::string_view name_of(Fit fit) { return kFitNames.at(static_cast<size_t>(fit)); }

struct LabelCount {
  std::string value;  // In the file.
  std::string label;  // What the loader makes of it; empty if it drops it.
  std::string name;
  Fit fit = Fit::Unknown;
  u64 count = 0;
  u64 files = 0;

  // "road", "(ignored)", "(bad)".
  std::string meaning() const;
};

// A mask with its bad pixels in red, and the values around the first of them.
struct MaskPicture {
  struct Cell {
    std::string value;
    Fit fit = Fit::Unknown;
  };

  std::string file;
  std::string caption;
  std::string png;
  u64 width = 0;  // Of the PNG, as are the next three.
  u64 height = 0;
  u64 mark_x = 0;
  u64 mark_y = 0;
  u64 first_row = 0;  // Of the cells, in the mask.
  u64 first_column = 0;
  std::vector<std::vector<Cell>> cells;
};

// Files of one format that are held to the same rules.
struct LabelSummary {
  std::string name;    // "train", or a path.
  std::string format;  // "mask", "coco" or "yolo".
  std::string unit;    // What is counted: "pixel", "annotation" or "object".
  u64 files = 0;
  std::optional<i64> classes;
  std::optional<i64> ignore;
  bool reduce_zero_label = false;
  std::vector<LabelCount> histogram;
  u64 others = 0;  // Of values past the histogram's limit, none of which can be a class.
  std::vector<MaskPicture> pictures;

  u64 total() const;
  bool changes_values() const;
  // "12 masks, 19 classes, 255 ignored".
  std::string description() const;
  // At most `limit`, in order, with room kept for bad ones.
  std::vector<const LabelCount*> rows_to_show(size_t limit) const;
  // What is left if that many rows are shown, or nothing.
  std::string rest_text(size_t shown) const;
};

// "12.50%".
std::string share_text(u64 count, u64 total);

// "1,204".
std::string grouped(u64 number);

// "1,204 masks".
std::string files_text(u64 count, std::string_view format);

// "1 class", "19 classes".
std::string classes_text(i64 count);

}  // namespace cuwhy::report
