// Finds label files in folders that no config describes.
#pragma once

#include "inspect/data/plan.h"

namespace cuwhy::data {

// By the name alone; it includes formats that are only named as unreadable.
bool may_be_mask(std::string_view path);

bool is_picture(std::string_view path);

// A name such as README.txt, classes.txt or test.txt. Only its content can make such a file a label file.
bool is_known_other_text(std::string_view path);

// Adds a set like `model` for each format that it finds.
Result<> search_paths(const std::vector<std::string>& paths, const LabelSet& model, Plan& plan);

}  // namespace cuwhy::data
