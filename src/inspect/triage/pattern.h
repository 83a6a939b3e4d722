// Regular expressions for logs.
#pragma once

#include "report/pattern.h"

namespace cuwhy::triage {

using report::Pattern;

}  // namespace cuwhy::triage
