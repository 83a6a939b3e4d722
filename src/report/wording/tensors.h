// Puts a kernel's fault in the program's own terms: its tensors, variables, modules and samples.
#pragma once

#include <string_view>

#include "core/finding/finding.h"

namespace cuwhy::wording {

// `answer` is the JSON that python/cuwhy/provenance/kernels.py gives. If it is empty, the
// finding stays as it is.
void name_tensors(Finding& finding, std::string_view answer);

}  // namespace cuwhy::wording
