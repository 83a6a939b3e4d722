#include "report/journals.h"

#include <sys/wait.h>
#include <algorithm>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <set>

#include "core/finding/json.h"
#include "report/wording/facts.h"

namespace cuwhy::report {
namespace {

namespace fs = std::filesystem;

// The path of each journal, without a suffix.
std::set<std::string> journal_stems(const std::string& session_folder) {
  std::set<std::string> stems;
  std::error_code missing;
  for (const auto& file :
       fs::directory_iterator(fs::path(session_folder) / session::kJournalsFolder, missing)) {
    stems.insert(fs::path(file.path()).replace_extension());
  }
  return stems;
}

template <class T>
void read_start_of_tally(const std::string& stem, T& start) {
  std::ifstream(stem + session::kTallySuffix, std::ios::binary)
      .read(reinterpret_cast<char*>(&start), sizeof start);
}

Journal read_tally(const std::string& stem) {
  const std::string name = fs::path(stem).filename();
  const size_t dash = name.rfind('-');
  Journal process{.host = name.substr(0, dash)};
  process.pid = static_cast<int>(std::strtol(name.substr(dash + 1).c_str(), nullptr, 10));
  read_start_of_tally(stem, process.counters);
  return process;
}

Exception read_exception(const Json& line) {
  const Json& json = line.at("exception");
  const std::string kind = json.value("kind", "");
  const std::string test = json.value("test", "");
  const std::string victim = json.value("victim", test.empty() ? "process" : "test");
  using enum Exception::Kind;
  using enum Exception::Victim;
  return {.kind = kind == "cuda"
                      ? Cuda
                      : (kind == "memory" ? OutOfMemory : (kind == "connection" ? Connection : Other)),
          .victim = victim == "test" ? Test : (victim == "thread" ? Thread : Process),
          .in_handler = json.value("in_handler", false),
          .message = json.at("message"),
          .test = test,
          .stack = json.value("stack", Stack{}),
          .time = line.at("time")};
}

// False for a line of another kind.
bool read_ending(const Json& line, Ending& ending) {
  if (!line.contains("exit") && !line.contains("reaped") && !line.contains("told_to_stop")) return false;
  // From here on, its number may be another process's.
  if (ending.reaped) return true;
  if (line.contains("exit")) ending.exit_status = line["exit"].get<int>();
  if (line.contains("told_to_stop") && !ending.is_known()) ending.told_to_stop = line["told_to_stop"];
  if (line.contains("reaped")) {
    const int status = line["reaped"];
    ending.reaped = true;
    if (WIFEXITED(status)) {
      ending.exit_status = WEXITSTATUS(status);
    } else if (const Ending killed{.signal = WTERMSIG(status), .reaped = true};
               killed.crashed() || !ending.exit_status) {
      ending = {.signal = killed.signal, .told_to_stop = ending.told_to_stop, .reaped = true};
    }
  }
  return true;
}

// What a process says of itself. False for a line of another kind.
bool read_fact(const Json& line, Journal& process) {
  if (line.contains("command")) {
    // Where two processes had one number, a bad end is not forgotten.
    if (process.ending.is_known() && !process.ending.is_good()) {
      process.ending.reaped = true;
    } else {
      process.command = line["command"];
      process.ending = {};
    }
  } else if (line.contains("rank")) {
    process.rank = line["rank"].get<int>();
  } else if (line.contains("exception")) {
    process.exceptions.push_back(read_exception(line));
  } else if (line.contains("daemon")) {
    process.is_daemon = true;
  } else if (line.contains("checked_streams")) {
    process.checked_streams = true;
  } else if (line.contains("skipped_tests")) {
    process.skipped_tests += line["skipped_tests"].get<u64>();
    process.work_outside_tests = line.at("work_outside_tests");
  } else if (line.contains("told") || line.contains("untold")) {
    const bool told = line.contains("told");
    for (Entry& entry : process.entries) {
      if (entry.survivable && entry.slot == line[told ? "told" : "untold"]) entry.unnoticed = !told;
    }
  } else {
    return false;
  }
  return true;
}

Entry read_entry(const Json& line, const session::Tally& tally) {
  Entry entry{.survivable = line.value("survivable", false), .time = line.at("time")};
  if (line.contains("finding")) {
    entry.test = entry.content.emplace<Finding>(line["finding"].get<Finding>()).test;
  } else {
    entry.content.emplace<Unchecked>(line.at("unchecked").get<Unchecked>()).skipped_work =
        line.value("skipped_work", false);
    entry.test = line.value("test", "");
  }
  const u64 slot = entry.slot = line.value("slot", tally.slots.size());
  if (slot < tally.slots.size() && tally.slots[slot].count > 0) {
    std::visit([&](auto& content) { content.count = tally.slots[slot].count; }, entry.content);
    entry.work = tally.slots[slot].work;
  }
  return entry;
}

void read_lines(const std::string& stem, Journal& process) {
  const auto tally = std::make_unique<session::Tally>();
  read_start_of_tally(stem, *tally);
  process.gpus = static_cast<int>(tally->gpus);
  std::ifstream file(stem + session::kEntriesSuffix);
  bool damaged = false;
  for (std::string text; std::getline(file, text);) {
    try {
      Json line = Json::parse(text);
      wording::word_facts(line);
      if (!read_ending(line, process.ending) && !read_fact(line, process))
        process.entries.push_back(read_entry(line, *tally));
    } catch (const std::exception&) {
      damaged = true;
    }
  }
  // A tally that there was no room for has no GPUs, and cannot tell how many entries there should be.
  damaged |= tally->gpus == 0 && fs::exists(stem + session::kTallySuffix);
  // An entry that could not be written at all has still taken its slot.
  if (!damaged && process.entries.size() >= tally->slots_used) return;
  process.entries.push_back(
      {Unchecked{.name = fmt::format("the journal of process {}", process.pid),
                 .reason = "an entry is lost or damaged, so a finding may be missing",
                 .help = "check that the disk with the temporary folder (TMPDIR) has room, and run again"}});
}

}  // namespace

bool Ending::crashed() const {
  constexpr std::array kSignals = {SIGSEGV, SIGABRT, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS};
  return std::ranges::count(kSignals, signal) > 0;
}

std::vector<Journal> read_tallies(const std::string& session_folder) {
  std::vector<Journal> journals;
  for (const std::string& stem : journal_stems(session_folder)) journals.push_back(read_tally(stem));
  return journals;
}

std::vector<Journal> read_journals(const std::string& session_folder) {
  std::vector<Journal> journals;
  for (const std::string& stem : journal_stems(session_folder)) {
    read_lines(stem, journals.emplace_back(read_tally(stem)));
  }
  return journals;
}

session::Counters total_counters(const std::vector<Journal>& journals) {
  session::Counters total;
  for (const Journal& process : journals) {
    for (size_t index = 0; index < total.values.size(); ++index) {
      total.values[index] += process.counters.values[index];
    }
  }
  return total;
}

}  // namespace cuwhy::report
