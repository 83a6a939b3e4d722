#include "report/suppression.h"

#include <algorithm>

#include "core/support/files.h"
#include "core/support/text.h"

namespace cuwhy::report {
namespace {

// `*` is the only special character, since kernels' names are full of brackets.
bool fits(std::string_view pattern, std::string_view text) {
  size_t star = pattern.find('*');
  if (star == std::string_view::npos) return pattern == text;
  if (!text.starts_with(pattern.substr(0, star))) return false;
  text.remove_prefix(star);
  while (true) {
    pattern.remove_prefix(star + 1);
    star = pattern.find('*');
    if (star == std::string_view::npos) return text.ends_with(pattern);
    const size_t found = text.find(pattern.substr(0, star));
    if (found == std::string_view::npos) return false;
    text.remove_prefix(found + star);
  }
}

bool admits(const std::vector<std::string>& patterns, std::initializer_list<std::string_view> names) {
  return patterns.empty() || std::ranges::any_of(patterns, [&](const std::string& pattern) {
           return std::ranges::any_of(
               names, [&](std::string_view name) { return !name.empty() && fits(pattern, name); });
         });
}

// Without a kernel, it is the binary that made the call.
std::string_view library_of(const Finding& finding) {
  return finding.library.empty() && !finding.stack.empty() ? finding.stack.front().binary : finding.library;
}

}  // namespace

bool Suppression::matches(const Finding& finding) const {
  const std::string_view library = library_of(finding);
  return admits(codes, {name_of(finding.code)}) && admits(severities, {name_of(finding.severity)}) &&
         admits(libraries, {library, file_name_of(library)}) && admits(messages, {finding.message}) &&
         admits(kernels, {finding.kernel, short_function_name(finding.kernel)});
}

bool suppress(std::vector<Suppression>& suppressions, Finding& finding) {
  const auto first =
      std::ranges::find_if(suppressions, [&](const Suppression& each) { return each.matches(finding); });
  if (first == suppressions.end()) return false;
  if (first->keeps_warning) {
    finding.severity = std::max(finding.severity, Severity::Warning);
    if (!first->reason.empty()) finding.notes.insert(finding.notes.begin(), "known: " + first->reason);
    return false;
  }
  if (first->first_message.empty()) first->first_message = finding.message;
  first->count += finding.count;
  return true;
}

}  // namespace cuwhy::report
