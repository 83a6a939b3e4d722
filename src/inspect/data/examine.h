// Reads one label file, and keeps of it only what a finding needs.
#pragma once

#include <functional>

#include "inspect/data/census.h"
#include "inspect/data/scan.h"

namespace cuwhy::data {

// The census counts only if the outcome is `Read`.
using Examined = std::function<void(FileResult, const Census&)>;

// Calls `examined` for each array.
Result<> examine_masks(const LabelFile& file, const Rules& rules, Workspace& workspace,
                       const Examined& examined);

Result<Census> examine_yolo(const LabelFile& file, const Rules& rules, Workspace& workspace,
                            FileResult& result);
Result<Census> examine_coco(const LabelFile& file, Workspace& workspace, FileResult& result);

}  // namespace cuwhy::data
