// The YAML file that describes a dataset to Ultralytics or YOLOv5.
#pragma once

#include "inspect/data/libraries/reader.h"

namespace cuwhy::data {

bool is_ultralytics(const config::Value& root, const std::string& path);

void read_ultralytics(const config::Value& root, ConfigReader& reader);

}  // namespace cuwhy::data
