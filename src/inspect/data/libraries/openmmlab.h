// The configs of MMSegmentation 0.x and 1.x, and of MMDetection 2.x and 3.x.
#pragma once

#include "inspect/data/libraries/reader.h"

namespace cuwhy::data {

void read_openmmlab(const config::Value& root, ConfigReader& reader);

// What the model accepts.
struct Heads {
  bool segments = false;
  std::optional<i64> classes;  // The fewest that any head has.
  std::optional<Location> place;
  i64 ignore = kVoid;
  bool one_sigmoid = false;  // One output stands for the labels 0 and 1.
};

// Adds the findings that concern the model alone.
Heads read_heads(const config::Value& root, ConfigReader& reader);

// A dataset that is no wrapper. `name` is its path in the config, such as "data.train.dataset".
struct Dataset {
  const config::Value& value;
  std::string name;
  std::string split;
  bool uses_mmengine = false;
};

void read_dataset(const Dataset& dataset, const Heads& heads, ConfigReader& reader);

// The masks that MMSegmentation would open. An empty suffix is any.
struct MaskFolder {
  std::string masks;
  std::string mask_suffix;
  std::string images;
  std::string image_suffix;
  std::string split_file;
};

std::vector<LabelFile> select_masks(const MaskFolder& folder, const std::string& name, ConfigReader& reader);

// "CocoDataset", whether it is written as a string, with a scope, or as an imported class.
std::string type_of(const config::Value& value);

}  // namespace cuwhy::data
