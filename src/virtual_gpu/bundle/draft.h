// The process that meets a fault leaves a draft in the session: STEM.json and STEM.data. `cuwhy run` makes
// the bundle from it at the end, when repeats are merged and native frames have their lines.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "core/finding/finding.h"
#include "core/support/result.h"

namespace cuwhy::bundle {

// In the session's folder. It exists only under --bundle.
inline constexpr const char* kDraftsFolder = "drafts";
inline constexpr const char* kManifestSuffix = ".json";
inline constexpr const char* kDataSuffix = ".data";
// Starts the note that says why a finding has no bundle.
inline constexpr const char* kNotSaved = "no bundle was saved: ";

struct Draft {
  std::string manifest;                     // Without the keys that all kinds of bundle share.
  std::vector<std::span<const u8>> pieces;  // The data.
  u64 user_bytes = 0;
};

bool drafts_wanted();

// For a finding that has its stack. Unless it is a repeat, it gains a `bundle`, or a note that says why not.
void leave_draft(Finding& finding, const std::function<Result<Draft>()>& make);

Result<> write_draft(const std::string& stem, const Draft& draft);

Error too_much_data(u64 bytes);

}  // namespace cuwhy::bundle
