// Which files to check, and by which rules.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/finding/finding.h"
#include "core/support/result.h"
#include "inspect/data/request.h"
#include "inspect/data/rules.h"

namespace cuwhy::data {

enum class Format : u8 { Mask, Coco, Yolo };

inline constexpr auto kFormatNames = std::to_array<std::string_view>({"mask", "coco", "yolo"});

struct LabelFile {
  std::string path;
  bool certain = true;  // If not, it was met in a folder, and may be an image or a README.

  bool operator==(const LabelFile&) const = default;
};

struct LabelSet {
  std::string name;
  Format format = Format::Mask;
  Rules rules;
  std::vector<LabelFile> files;
  bool trains = true;  // So every class should appear in it.
  // The config's lines that set these.
  std::optional<Location> classes_place;
  std::optional<Location> reduce_place;
};

struct Plan {
  std::vector<LabelSet> sets;
  std::vector<Finding> findings;
  std::vector<Unchecked> unchecked;
  std::vector<std::string> left_out;  // Files that are taken not to be labels.

  // The parts of a split become one set, and a split that repeats another is dropped.
  void add(LabelSet set);
};

Result<Plan> make_plan(Request request);

}  // namespace cuwhy::data
