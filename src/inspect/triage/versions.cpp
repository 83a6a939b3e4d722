#include "inspect/triage/versions.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/knowledge/compatibility.h"
#include "core/knowledge/table.h"

namespace cuwhy::triage {
namespace {

// CUDA's own numbering: 11020 is 11.2.
void add_dots(std::string& version) {
  static const Pattern packed(R"((\d\d?)0(\d)0$)");
  if (int major = 0, minor = 0; packed.starts(version, &major, &minor)) {
    version = fmt::format("{}.{}", major, minor);
  }
}

const knowledge::Row& table() {
  static const knowledge::Row file = knowledge::read_file("versions");
  return file;
}

std::vector<VersionRule> read_rules() {
  const auto pattern_of = [](const std::string& value, const std::string& gap) {
    return std::make_shared<Pattern>(fmt::format("{}(?:{})", gap.empty() ? table().text("gap") : gap, value));
  };
  const std::string& number = table().text("number");
  std::vector<VersionRule> rules;
  for (const knowledge::Row& row : table().rows("version")) {
    rules.push_back({row.text("name"), row.texts("cues"),
                     pattern_of(row.text("value").empty() ? number : row.text("value"), row.text("gap")),
                     row.texts("unless_after"), row.text("prefix")});
  }
  const auto usual = pattern_of(number, "");
  for (const std::string& package : table().texts("packages")) {
    rules.push_back({knowledge::package_key(package), {package, package + " version"}, usual});
  }
  return rules;
}

}  // namespace

const std::vector<VersionRule>& version_rules() {
  static const std::vector<VersionRule> rules = read_rules();
  return rules;
}

void VersionReader::offer(size_t rule, std::string_view before, std::string_view after) {
  constexpr size_t kReach = 200;
  const Pattern& value = *version_rules()[rule].value;
  after = after.substr(0, kReach);
  // Matching is much quicker without groups, and nearly all offers fail.
  if (!values_[rule].empty() || !value.starts(after)) return;
  before = before.substr(0, before.find_last_not_of(' ') + 1);
  const auto precedes = [&](const std::string& word) { return before.ends_with(word); };
  if (std::ranges::none_of(version_rules()[rule].unless_after, precedes)) value.starts(after, &values_[rule]);
}

knowledge::Versions VersionReader::versions() const {
  knowledge::Versions versions;
  for (size_t index = 0; index < values_.size(); ++index) {
    const VersionRule& rule = version_rules()[index];
    if (!values_[index].empty()) versions.try_emplace(rule.name, rule.prefix + values_[index]);
  }
  const auto has = [&](const char* name) { return versions.contains(name); };
  static const Pattern wheel(R"(\+cu(\d\d?)(\d)\b)");
  if (std::string major, minor; has("torch") && wheel.is_in(versions["torch"], &major, &minor)) {
    versions["cuda"] = major + '.' + minor;
  }
  if (has("driver_cuda")) add_dots(versions["driver_cuda"]);
  if (has("driver") && !has("driver_cuda")) {
    const std::string newest = knowledge::cuda_of_driver(versions["driver"]);
    if (!newest.empty()) versions["driver_cuda"] = newest;
  }
  if (has("os"))
    versions["os"] = knowledge::package_key(versions["os"]).starts_with("win") ? "windows" : "linux";
  if (has("gpu_arch") && versions["gpu_arch"].find('.') == std::string::npos) {
    versions["gpu_arch"].insert(versions["gpu_arch"].size() - 1, ".");
  }
  static const Pattern spaces(R"(\s+)");
  for (auto& [name, version] : versions) spaces.replace_in(version, " ");
  for (const knowledge::Row& row : table().rows("gpu")) {
    if (has("gpu") && !has("gpu_arch") && Pattern(row.text("models")).is_in(versions["gpu"])) {
      versions["gpu_arch"] = row.text("arch");
    }
  }
  return versions;
}

}  // namespace cuwhy::triage
