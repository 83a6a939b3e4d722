// The one command to run next.
#pragma once

#include <string>
#include <vector>

#include "inspect/triage/first_error.h"

namespace cuwhy::triage {

// Fills in "{program}" and "{gpu}" among `words`, which by default run the program under cuwhy. The result
// is a list of words, never a shell's syntax, so nothing in a log can add a command to it.
std::vector<std::string> next_command(std::vector<std::string> words, const Crash& crash,
                                      const Observations& seen);

}  // namespace cuwhy::triage
