// The kind of job and machine that a log comes from: a server, a late step, Windows.
#pragma once

#include <set>
#include <string>

#include "inspect/triage/first_error.h"

namespace cuwhy::triage {

// By their names in knowledge/clues.toml.
using Settings = std::set<std::string, std::less<>>;

Settings settings_of(const Crash& crash, const Observations& seen);

// Whether a clue's or a step's `for`, `in` and `unless` hold.
bool applies(const knowledge::Row& rule, const Message& message, Code code, const Settings& settings);

}  // namespace cuwhy::triage
