// Reading what the processes of a session recorded.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/finding/finding.h"
#include "core/session/folder.h"

namespace cuwhy::report {

struct Entry {
  std::variant<Finding, Unchecked> content;
  bool survivable = false;
  i64 time = 0;  // Of the first occurrence, in nanoseconds since 1970.
  u64 work = 0;  // What the process had computed by the last occurrence.
  std::string test;
  u64 slot = 0;
  bool unnoticed = false;  // A refused launch that the program never asked about.
};

// A Python exception that ended a process or a thread, or failed a test.
struct Exception {
  enum class Kind : u8 { Other, Cuda, OutOfMemory, Connection };
  enum class Victim : u8 { Process, Thread, Test };

  Kind kind = Kind::Other;
  Victim victim = Victim::Process;
  bool in_handler = false;  // `kind` is that of an exception that was being handled when this one came.
  std::string message;
  std::string test;
  Stack stack;
  i64 time = 0;
};

struct Ending {
  std::optional<int> exit_status;
  int signal = 0;        // That killed it.
  int told_to_stop = 0;  // By this signal, which it may have handled.
  bool reaped = false;

  bool is_known() const { return exit_status || signal != 0; }
  bool crashed() const;  // Of a signal that a process brings on itself.
  bool failed() const { return told_to_stop == 0 && (crashed() || exit_status.value_or(0) != 0); }
  bool is_good() const { return exit_status == 0 && told_to_stop == 0; }
};

struct Journal {
  std::string host;
  int pid = 0;
  std::optional<int> rank;
  int gpus = 0;
  session::Counters counters;
  std::vector<Entry> entries;
  std::vector<Exception> exceptions;
  std::vector<std::string> command;
  Ending ending;
  bool is_daemon = false;  // Its parent ends it when it has no more use for it.
  bool checked_streams = false;
  u64 skipped_tests = 0;
  u64 work_outside_tests = 0;  // Counted only if tests were skipped.

  bool used_cuda() const { return !entries.empty() || counters.values != session::Counters{}.values; }
};

// Host, process id and counters alone, which is cheap enough to ask while the program runs.
std::vector<Journal> read_tallies(const std::string& session_folder);

// A line that cannot be read becomes an entry that says so.
std::vector<Journal> read_journals(const std::string& session_folder);

session::Counters total_counters(const std::vector<Journal>& journals);

}  // namespace cuwhy::report
