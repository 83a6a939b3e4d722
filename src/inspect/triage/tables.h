// knowledge/messages.toml, clues.toml, bugs.toml and steps.toml, as triage uses them. The files say what each
// key means.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/finding/finding.h"
#include "core/knowledge/bugs.h"
#include "inspect/triage/pattern.h"

namespace cuwhy::triage {

// The earlier a role, the sooner its message is taken for the first real error.
enum class Role : u8 { Report, Error, Driver, Peer, Mention };

// When an error reaches the program, which decides what its traceback is worth.
enum class Timing : u8 { Exact, Launch, Library, Late };

struct Message {
  std::string id;
  std::string error;  // The enum name, if it has one.
  Role role = Role::Error;
  Timing timing = Timing::Exact;
  Code code = Code::LoggedError;
  std::shared_ptr<const Pattern> then;
  knowledge::Row row;

  bool is_among(const std::vector<std::string>& ids_and_groups) const;
};

// A clue or a known bug.
struct Rule {
  const knowledge::Row& row;
  const knowledge::KnownBug* bug = nullptr;
};

struct Tables {
  knowledge::Row messages_file;
  knowledge::Row clues_file;
  knowledge::Row steps_file;
  std::vector<Message> messages;
  std::vector<Message> xids;  // The last stands for any other number.
  std::vector<Rule> rules;

  const Message& xid_numbered(const std::string& number, bool is_nonfatal) const;
  const knowledge::Row& about(CauseId cause) const;
};

const Tables& tables();

CauseId cause_named(std::string_view name);
Confidence confidence_named(std::string_view name);  // "possible" if empty.

}  // namespace cuwhy::triage
