#include "inspect/triage/settings.h"

#include <algorithm>

namespace cuwhy::triage {

Settings settings_of(const Crash& crash, const Observations& seen) {
  constexpr size_t kReach = 16 << 10;
  const std::string& before = crash.text.before;
  std::string near = before.substr(before.size() - std::min(before.size(), kReach)) + crash.text.after;
  if (crash.traceback) near += '\n' + crash.traceback->text;
  const auto is_logged = [&](const std::string& phrase) { return seen.phrases.contains(phrase); };
  Settings settings;
  for (const knowledge::Row& row : tables().clues_file.rows("setting")) {
    const bool shows = std::ranges::any_of(row.texts("log"), is_logged) ||
                       crash.first->message->is_among(row.texts("for")) ||
                       (!row.text("near").empty() && Pattern(row.text("near")).is_in(near));
    if (shows && std::ranges::none_of(row.texts("not_log"), is_logged)) settings.insert(row.text("name"));
  }
  return settings;
}

bool applies(const knowledge::Row& rule, const Message& message, Code code, const Settings& settings) {
  const auto holds = [&](const std::string& name) { return settings.contains(name); };
  const auto& subjects = rule.texts("for");
  return (subjects.empty() || message.is_among(subjects) ||
          std::ranges::count(subjects, name_of(code)) > 0) &&
         (rule.texts("in").empty() || std::ranges::any_of(rule.texts("in"), holds)) &&
         std::ranges::none_of(rule.texts("unless"), holds);
}

}  // namespace cuwhy::triage
