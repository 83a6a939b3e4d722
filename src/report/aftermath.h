// What goes wrong after work that cuwhy could not execute may be cuwhy's doing, and is no finding.
#pragma once

#include "report/journals.h"

namespace cuwhy::report {

// Turns such findings, once they are located, into work that was not checked.
void excuse_aftermath(Journal& process);

}  // namespace cuwhy::report
