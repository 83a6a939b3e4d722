// Weighs what a log says about why.
#pragma once

#include <string>
#include <vector>

#include "core/finding/finding.h"
#include "inspect/triage/first_error.h"

namespace cuwhy::triage {

struct Ranking {
  std::vector<std::string> next;  // The words of the command that would tell more.
  std::vector<const knowledge::KnownBug*> bugs;
};

// Completes a decoded finding with its causes, the most probable first, and their notes and help.
Ranking rank_causes(Finding& finding, const Crash& crash, const Observations& seen);

}  // namespace cuwhy::triage
