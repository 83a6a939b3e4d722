#include "inspect/triage/cues.h"

#include <algorithm>

#include "inspect/triage/tables.h"
#include "inspect/triage/versions.h"

namespace cuwhy::triage {
namespace {

std::vector<Cue> gather() {
  std::vector<Cue> all = {{"Traceback (most recent call last", Use::Traceback},
                          {"CUDA_LAUNCH_BLOCKING = 1", Use::Blocking}};
  const auto add = [&](const std::vector<std::string>& phrases, Use use, size_t index) {
    for (const std::string& phrase : phrases) all.push_back({phrase, use, index});
  };
  add({"Xid"}, Use::Xid, 0);
  add({"Bus-Id", "bus id"}, Use::Gpu, 0);
  add({"python", "python3", "torchrun", "deepspeed", "accelerate launch", "vllm serve"}, Use::Command, 0);
  add(tables().messages_file.texts("failure_words"), Use::Failure, 0);
  for (size_t index = 0; index < tables().messages.size(); ++index) {
    add(tables().messages[index].row.texts("phrases"), Use::Message, index);
    add(tables().messages[index].row.texts("vague"), Use::VagueMessage, index);
    for (const std::string& number : tables().messages[index].row.texts("number")) {
      for (const std::string& lead : tables().messages_file.texts("numbered")) {
        add({lead + number}, Use::Message, index);
      }
      // CUDA 10.1 renumbered the errors below 100.
      if (number.size() < 3) continue;
      for (const std::string& lead : tables().messages_file.texts("numbered_since_10_1")) {
        add({lead + number}, Use::Message, index);
      }
    }
  }
  for (const Rule& rule : tables().rules) add(rule.row.texts("log"), Use::RulePhrase, 0);
  for (const knowledge::Row& setting : tables().clues_file.rows("setting")) {
    for (const char* key : {"log", "not_log"}) add(setting.texts(key), Use::RulePhrase, 0);
  }
  for (size_t index = 0; index < version_rules().size(); ++index) {
    add(version_rules()[index].cues, Use::Version, index);
  }
  return all;
}

Cues with_finder(std::vector<Cue> all) {
  std::vector<std::string> phrases(all.size());
  std::ranges::transform(all, phrases.begin(), &Cue::phrase);
  return {std::move(all), PhraseFinder(phrases)};
}

}  // namespace

const Cues& cues() {
  static const Cues built = with_finder(gather());
  return built;
}

}  // namespace cuwhy::triage
