// Finds label files in folders that no config describes.
#pragma once

#include "inspect/data/plan.h"

namespace cuwhy::data {

// What to do about labels that cuwhy does not read.
inline constexpr const char* kScanHelp =
    "`cuwhy scan -- python YOUR_SCRIPT.py` checks labels through your own loader";

// Adds those of `foreign` that may hold labels to the plan's unchecked files. `all` are the files around
// them.
void list_foreign_files(const std::vector<std::string>& foreign, const std::vector<std::string>& all,
                        Plan& plan);

// Adds a set like `model` for each format that it finds.
Result<> search_paths(const std::vector<std::string>& paths, const LabelSet& model, Plan& plan);

}  // namespace cuwhy::data
