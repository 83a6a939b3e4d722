// Which of a log's errors is the real one, and which only follow from it.
#pragma once

#include <optional>
#include <vector>

#include "inspect/triage/scanner.h"
#include "inspect/triage/traceback.h"
#include "inspect/triage/xid_relevance.h"

namespace cuwhy::triage {

struct Crash {
  const Sighting* first = nullptr;
  Excerpt text;  // Repaired.
  std::optional<Traceback> traceback;
  const Message* raised = nullptr;  // What the traceback ends in.
  std::optional<int> rank;
  // The first of each other message.
  std::vector<const Sighting*> effects;
  std::vector<const Sighting*> driver_reports;
  std::vector<const Sighting*> warnings;
  bool is_certain =
      true;  // Not if an Xid stands in for the error of a program, which may have another cause.
};

// The first real error, then the later ones that it does not account for. They point into `seen`.
std::vector<Crash> find_crashes(const Observations& seen, const SortedXids& xids);

// Apart from what the driver logged. Null if there is none.
const Sighting* failure_of_program(const Observations& seen);

// The first traceback whose exception is none of the known messages.
const Sighting* first_other_exception(const Observations& seen);

// The first other line that tells of a failure, and holds no known message.
const Sighting* first_unknown_failure(const Observations& seen);

}  // namespace cuwhy::triage
