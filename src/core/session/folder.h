// The session folder, through which `cuwhy run` and the processes that it starts talk.
//
//   options.json              the options
//   journals/HOST-PID.jsonl    a process's entries, one JSON object a line, and how it ended
//   journals/HOST-PID.tally    its counters, a mapped `Tally`
//   journals/HOST-PID.scan     how far its scan has come, as JSON; python/cuwhy/scan/progress.py writes it
//   scratch/                  for caches that must not be the user's own
#pragma once

#include <array>
#include <csignal>
#include <string>

#include "core/session/journal.h"

namespace cuwhy::session {

inline constexpr const char* kFolderVariable = "CUWHY_SESSION";
// "HOST-PID" of the cuwhy process. One that cannot write its journal says so with a signal, which needs
// neither a descriptor nor room on a disk. It is one that does no harm to another process with that number.
inline constexpr const char* kParentVariable = "CUWHY_PARENT";
inline constexpr int kLostEntrySignal = SIGURG;
inline constexpr const char* kOptionsFile = "options.json";
inline constexpr const char* kJournalsFolder = "journals";
inline constexpr const char* kScratchFolder = "scratch";
inline constexpr const char* kEntriesSuffix = ".jsonl";
inline constexpr const char* kTallySuffix = ".tally";
inline constexpr const char* kScanSuffix = ".scan";

// Empty outside a session.
const std::string& folder();

// "HOST-PID" for this process.
std::string process_name();

// Appends a line to this process's journal in that session. If it cannot, it tells the cuwhy process.
void append_line(const std::string& session_folder, const std::string& line);
void tell_of_lost_entry();

// Starts the journal, so that the process is judged by how it ends.
void announce_process(const std::string& session_folder);

struct Counters {
  std::array<u64, static_cast<size_t>(Counter::HostOperators) + 1> values{};

  u64& operator[](Counter counter) { return values.at(static_cast<size_t>(counter)); }
  u64 operator[](Counter counter) const { return values.at(static_cast<size_t>(counter)); }

  // Computation only, since a program that is going down still frees and copies.
  u64 work() const {
    return (*this)[Counter::Launches] + (*this)[Counter::LibraryCalls] + (*this)[Counter::HostOperators];
  }
};

struct Tally {
  struct Slot {
    u64 count;
    u64 work;  // `Counters::work()` at the latest repeat.
  };

  Counters counters;
  u64 gpus;  // That the process sees.
  u64 slots_used;
  std::array<Slot, 4092> slots;  // Entries past these are still recorded, but their repeats are not counted.
};

}  // namespace cuwhy::session
