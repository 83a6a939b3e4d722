// The batches and the captured call that a process has left, in the form of bundles. docs/bundles.md has it.
#pragma once

#include "inspect/recording/suspects.h"

namespace cuwhy::recorder {

struct BatchDraft {
  std::string manifest;
  std::vector<std::string> data;
  std::vector<std::string> notes;  // Which samples they are, and what is missing.
  bool has_call = false;           // Whether there is a precondition to try on them.
};

// The batch of the verdict's step comes first. Nothing if none was kept.
std::optional<BatchDraft> draft_batches(const Snapshot& snapshot, const Verdict& verdict);

struct CaptureDraft {
  Finding finding;     // A note. Its `bundle` names the draft.
  std::string script;  // That repeats an operator.
};

// Nothing if the process never made the call. An error if it did, and the call could not be saved.
std::optional<Result<CaptureDraft>> draft_capture(const Snapshot& snapshot);

}  // namespace cuwhy::recorder
