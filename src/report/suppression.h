// Findings that the report leaves out, and only counts.
#pragma once

#include <string>
#include <vector>

#include "core/finding/finding.h"

namespace cuwhy::report {

// A finding must match each list that is not empty, in one of its patterns.
struct Suppression {
  std::vector<std::string> codes;
  std::vector<std::string> severities;
  std::vector<std::string> kernels;
  std::vector<std::string> libraries;
  std::vector<std::string> messages;
  bool keeps_warning = false;
  std::string reason;
  std::string file;  // Empty for the built-in list.

  u64 count = 0;
  std::string first_message;

  bool matches(const Finding& finding) const;
};

// Counts the finding on the first that matches it. False if none does, or if that only makes it a warning.
bool suppress(std::vector<Suppression>& suppressions, Finding& finding);

}  // namespace cuwhy::report
