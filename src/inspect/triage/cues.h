// The phrases that a log is searched for, gathered from all the tables.
#pragma once

#include <string>
#include <vector>

#include "inspect/triage/phrases.h"

namespace cuwhy::triage {

enum class Use : u8 {
  Message,
  VagueMessage,
  Xid,
  Gpu,
  RulePhrase,
  Version,
  Traceback,
  Failure,
  Blocking,
  Command
};

struct Cue {
  std::string phrase;
  Use use;
  size_t index = 0;  // Of its message or version rule.
  size_t letters = letters_of(phrase).size();
  // A word or a number must end where the phrase does: error 2 is not error 21.
  bool is_word = phrase.find(' ') == std::string::npos || (phrase.back() >= '0' && phrase.back() <= '9');
};

struct Cues {
  std::vector<Cue> all;
  PhraseFinder finder;  // Gives indices into `all`.
};

const Cues& cues();

}  // namespace cuwhy::triage
