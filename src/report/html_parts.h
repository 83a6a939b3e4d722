// The pieces of the HTML report. All that came from the user passes through `escaped`.
#pragma once

#include <string>
#include <string_view>

#include "report/labels.h"

namespace cuwhy::report {

// Fit for an element's text and for a quoted attribute, and with its secrets masked.
std::string escaped(std::string_view text);

std::string_view style_sheet();

// A section with the histogram and the pictures.
std::string labels_html(const LabelSummary& summary);

}  // namespace cuwhy::report
