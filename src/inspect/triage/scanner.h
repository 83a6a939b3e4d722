// One pass over a log of any size. It keeps only the text around the first few of each known message.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "inspect/triage/cues.h"
#include "inspect/triage/sighting.h"
#include "inspect/triage/versions.h"
#include "inspect/triage/xid.h"

namespace cuwhy::triage {

struct Observations {
  std::vector<Sighting> errors;  // In the log's order, without the Xids.
  std::deque<Xid> xids;
  std::set<PciAddress> gpus;  // Those that the program's log names.
  std::vector<Sighting> tracebacks;
  std::vector<Sighting> failures;  // Lines that tell of any kind of failure.
  std::map<const Message*, std::set<int>> ranks;
  std::set<std::string> phrases;  // Those that rules look for in the whole log.
  knowledge::Versions versions;
  std::string command;  // The shell's line that started the job.
  bool launch_blocking = false;
  u64 lines = 0;
};

class Scanner {
 public:
  void start_file(std::string name);
  void feed(std::string_view text);
  void end_file();
  Observations finish();

 private:
  struct Tally {
    u64 fatal = 0;
    u64 survived = 0;
    std::optional<u64> last_position;
  };

  void scan(size_t end);
  void count_lines(size_t end);
  std::optional<size_t> start_of(const Cue& cue, size_t end) const;
  void on_cue(const Cue& cue, size_t end);
  void on_message(const Cue& cue, size_t start, size_t end);
  void on_failure_word(size_t start);
  void find_translated_signal();
  Sighting sighting_at(size_t start, size_t before, size_t after);

  VersionReader versions_;
  const Cues& cues_ = cues();
  PhraseFinder::State state_ = 0;
  std::vector<Tally> tallies_ = std::vector<Tally>(tables().messages.size());
  Observations seen_;
  size_t bytes_kept_ = 0;
  u64 gpu_names_read_ = 0;
  u64 failures_read_to_ = 0;  // A position in all the text.

  std::string file_;
  std::string pending_;  // Still with terminal codes.
  std::string window_;   // Some text before `scanned_`, and all after it.
  size_t scanned_ = 0;
  size_t counted_ = 0;  // `line_` is the line of this place in the window.
  u64 line_ = 1;
  u64 dropped_ = 0;  // Bytes that have left the window.
};

}  // namespace cuwhy::triage
