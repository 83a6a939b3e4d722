// What to make of the rest of a log: its traceback, its later errors, its other ranks.
#pragma once

#include <string>

#include "core/finding/finding.h"
#include "inspect/triage/first_error.h"

namespace cuwhy::triage {

// Whether the traceback's line is the one at fault. Empty if there is no traceback.
struct Trust {
  std::string name;  // "trusted", "doubtful" or "untrusted".
  std::string reason;
};

Trust trust_in(const Crash& crash, const Observations& seen);

std::string effects_note(const Crash& crash, const Observations& seen);

// Adds an empty note for each subject on which there is nothing to say.
void add_context_notes(Finding& finding, const Crash& crash, const Observations& seen);

}  // namespace cuwhy::triage
