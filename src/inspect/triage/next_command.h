// The one command to run next.
#pragma once

#include <string>
#include <vector>

#include "inspect/triage/settings.h"

namespace cuwhy::triage {

struct NextStep {
  // Words, never a shell's syntax, so nothing in a log can add a command to it.
  std::vector<std::string> command;
  std::string why;
};

// `own` is the entry of the finding's first cause, if that has a command. Else knowledge/steps.toml decides.
NextStep next_step(const knowledge::Row* own, const Finding& finding, const Crash& crash,
                   const Observations& seen, const Settings& settings);

}  // namespace cuwhy::triage
