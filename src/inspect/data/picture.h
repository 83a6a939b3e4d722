#pragma once

#include "inspect/data/scan.h"
#include "report/labels.h"

namespace cuwhy::data {

// The slice of a bad mask that holds its first bad value. Nothing if the file has changed since the scan.
std::optional<report::MaskPicture> draw_mask(const FileResult& file, const Rules& rules);

}  // namespace cuwhy::data
