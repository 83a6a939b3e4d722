// One place in a log where a known message, or a traceback, starts.
#pragma once

#include <optional>
#include <string>

#include "inspect/triage/repair.h"
#include "inspect/triage/tables.h"

namespace cuwhy::triage {

struct Sighting {
  const Message* message = nullptr;  // Null for the start of a Python traceback, and for an unknown failure.
  std::string file;
  u64 line = 0;
  u64 position = 0;  // In all the text read.
  Excerpt text;      // As it was logged, split at the start of the phrase.
  std::optional<int> rank;
  bool survived = false;  // It was logged as a warning, or the program tried again.
};

}  // namespace cuwhy::triage
