// Saves what `cuwhy record` has kept, and tells each finding what to do with it.
#pragma once

#include "cli/record.h"
#include "core/session/options.h"
#include "inspect/recording/drafts.h"

namespace cuwhy::cli {

class RecordedBundles {
 public:
  explicit RecordedBundles(const RecordRequest& request) : request_(request) {}

  // Also tries the failed call's preconditions on them, which may give the finding its cause.
  void save_batches(Finding& finding, const recorder::Snapshot& snapshot, const recorder::Verdict& verdict,
                    const session::Options& machine) const;
  void save_capture(Finding& finding, const recorder::Snapshot& snapshot,
                    const session::Options& machine) const;

 private:
  void save(Finding& finding, std::string_view name, std::string_view draft, const std::string& data_path,
            u64 user_bytes, const session::Options& machine) const;
  std::string with_command(std::string_view purpose, std::vector<std::string> words) const;
  void advise_capture(Finding& finding, u64 step) const;

  const RecordRequest& request_;
};

}  // namespace cuwhy::cli
