#pragma once

#include "core/finding/finding.h"
#include "report/page.h"

namespace cuwhy::report {

// What happened, where and why, and what to do.
void print_finding(Page& page, const Finding& finding);

// Its heading, with the test and the place.
void print_finding_briefly(Page& page, const Finding& finding);

}  // namespace cuwhy::report
