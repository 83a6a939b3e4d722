// A refused allocation, launch or call is a note if the program survives it, and an error if it does not.
#pragma once

#include "report/journals.h"

namespace cuwhy::report {

// Makes errors of the refusals that a process, a thread or a test failed of, and of launches that nobody
// checked.
void blame_refusals(std::vector<Journal>& journals, bool was_interrupted);

}  // namespace cuwhy::report
