// The batches and the captured call that a process has left, in the form of bundles. schema/bundle.md has it.
#pragma once

#include "inspect/recording/verdict.h"

namespace cuwhy::recorder {

struct BatchDraft {
  std::string manifest;
  std::vector<std::string> data;
  std::vector<std::string> notes;  // Which samples they are, and what is missing.
};

// The batch of this step, and then the three nearest to it. Nothing if none was kept.
std::optional<BatchDraft> draft_batches(const Snapshot& snapshot, u64 step, bool may_be_innocent);

// For python/cuwhy/bundles/broken_rule.py: the verdict's rule and its values, with all batches that were
// kept.
BatchDraft draft_broken_rule(const Snapshot& snapshot, const Verdict& verdict);

// The step of a kept batch that has this sample: `step` if that does, or if none does.
u64 step_with_sample(const Snapshot& snapshot, const std::string& sample, u64 step);

struct CaptureDraft {
  Finding finding;     // A note. Its `bundle` names the draft.
  std::string script;  // That repeats an operator.
};

// Nothing if the process never made the call. An error if it did, and the call could not be saved.
std::optional<Result<CaptureDraft>> draft_capture(const Snapshot& snapshot);

}  // namespace cuwhy::recorder
