// The figures in an out-of-memory message.
#pragma once

#include <string_view>

#include "core/finding/finding.h"

namespace cuwhy::triage {

// Tells a real shortage from a size that no program meant. Changes nothing if `text` has no figures.
void decode_size(Finding& finding, std::string_view text);

}  // namespace cuwhy::triage
