// Judges each process by its own end, whatever its wrapper made of that.
#pragma once

#include "report/journals.h"
#include "report/report.h"

namespace cuwhy::report {

// A sentence for each process, thread or test that did not end well, unless the program's own end says as
// much.
std::vector<std::string> bad_endings(const std::vector<Journal>& journals, const Program& program);

}  // namespace cuwhy::report
