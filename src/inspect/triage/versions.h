// The versions that a log states, by the rules of knowledge/versions.toml.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/knowledge/version.h"
#include "inspect/triage/pattern.h"

namespace cuwhy::triage {

struct VersionRule {
  std::string name;
  std::vector<std::string> cues;
  std::shared_ptr<const Pattern> value;
  std::vector<std::string> unless_after;
  std::string prefix;
};

const std::vector<VersionRule>& version_rules();

class VersionReader {
 public:
  // The text around one of the rule's cues.
  void offer(size_t rule, std::string_view before, std::string_view after);

  knowledge::Versions versions() const;

 private:
  // Each rule's first.
  std::vector<std::string> values_ = std::vector<std::string>(version_rules().size());
};

}  // namespace cuwhy::triage
