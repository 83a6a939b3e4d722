// Weighs what a log says about why.
#pragma once

#include <vector>

#include "core/finding/finding.h"
#include "inspect/triage/settings.h"

namespace cuwhy::triage {

struct Ranking {
  const knowledge::Row* next = nullptr;  // The entry whose own command would tell more.
  std::vector<const knowledge::KnownBug*> bugs;
};

// Completes a decoded finding with its causes, the most probable first, and their notes and help.
Ranking rank_causes(Finding& finding, const Crash& crash, const Observations& seen, const Settings& settings);

}  // namespace cuwhy::triage
