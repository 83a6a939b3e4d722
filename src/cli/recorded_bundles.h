// Saves what `cuwhy record` has kept, and tells each finding what to do with it.
#pragma once

#include "cli/record.h"
#include "core/session/options.h"
#include "inspect/recording/drafts.h"

namespace cuwhy::cli {

// Puts the verdict's rule in words, in the recorded process's Python. Returns the step of the batch that has
// the bad value, else the verdict's.
u64 explain_broken_rule(Finding& finding, const recorder::Snapshot& snapshot,
                        const recorder::Verdict& verdict);

// Whether the rule's bad value is in a batch of this process.
bool has_value_in_a_batch(const recorder::Snapshot& snapshot, const recorder::Verdict& verdict);

class RecordedBundles {
 public:
  explicit RecordedBundles(const RecordRequest& request) : request_(request) {}

  void save_batches(Finding& finding, const recorder::Snapshot& snapshot, const recorder::Verdict& verdict,
                    u64 step, const session::Options& machine) const;
  void save_capture(Finding& finding, const recorder::Snapshot& snapshot,
                    const std::vector<recorder::Verdict>& verdicts, const session::Options& machine) const;

 private:
  void save(Finding& finding, std::string_view name, std::string_view draft, const std::string& data_path,
            u64 user_bytes, const session::Options& machine) const;
  std::string with_command(std::string_view purpose, std::vector<std::string> words) const;
  void advise_next_recording(Finding& finding, const recorder::Verdict& verdict, u64 step) const;

  const RecordRequest& request_;
};

}  // namespace cuwhy::cli
