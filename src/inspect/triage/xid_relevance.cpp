#include "inspect/triage/xid_relevance.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "core/support/text.h"
#include "inspect/triage/circumstances.h"

namespace cuwhy::triage {
namespace {

// `dmesg -T` drifts by minutes. A rank waits up to an hour for a peer that has died.
constexpr i64 kNear = 15 * kMinute;
constexpr i64 kLongestWait = kHour + kNear;
constexpr size_t kMostNotes = 3;

std::optional<i64> gap(const std::optional<Timestamp>& from, const std::optional<Timestamp>& to) {
  return from && to ? seconds_between(*from, *to) : std::nullopt;
}

std::string offset_text(i64 seconds, std::string_view event) {
  return fmt::format("it was logged {} {} {}", duration_text(seconds), seconds < 0 ? "before" : "after",
                     event);
}

bool is_like_time_zones(i64 seconds) {
  constexpr i64 kStep = 30 * kMinute;
  constexpr i64 kSlack = 2 * kMinute;
  return std::abs(seconds) < 15 * kHour && (std::abs(seconds) + kSlack) % kStep < 2 * kSlack;
}

std::string title_of(const Xid& xid) { return fmt::format("Xid {} on the GPU at {}", xid.number, xid.bus); }

struct Entry {
  const Xid* xid = nullptr;
  bool has_pid = false;  // Of the program.
  bool is_near = false;  // To the time of its failure.
  std::string objection;
  bool is_ruled_out = false;  // By its time or its GPU, and not only by its process.

  bool is_tied() const { return has_pid || is_near; }
};

class Sorter {
 public:
  Sorter(const Observations& seen, const Sighting* failure)
      : seen_(seen),
        has_program_(failure != nullptr),
        waited_(has_program_ && failure->message != nullptr && failure->message->role == Role::Peer),
        program_(has_program_ ? circumstances_of(*failure) : Circumstances{}) {
    for (const Xid& xid : seen.xids) entries_.push_back({&xid});
  }

  SortedXids sort() {
    if (has_program_) {
      for (Entry& entry : entries_) compare_with_program(entry);
    }
    keep_one_episode();
    keep_one_gpu();
    restore_companions();
    SortedXids sorted{.stand_alone = !has_program_};
    for (const Entry* entry : kept()) sorted.relevant.push_back(&entry->xid->sighting);
    sorted.notes = notes();
    return sorted;
  }

 private:
  std::vector<Entry*> kept() {
    std::vector<Entry*> entries;
    for (Entry& entry : entries_) {
      if (entry.objection.empty()) entries.push_back(&entry);
    }
    return entries;
  }

  // One GPU's failure stops the ranks that wait for it, and a link has two ends.
  bool reaches_other_gpus(const Xid& xid) const {
    return has_program_ && (waited_ || xid.sighting.message->row.flag("link"));
  }

  void compare_times(Entry& entry) const {
    const std::optional<i64> since_earliest = gap(program_.earliest, entry.xid->time);
    const std::optional<i64> since_latest = gap(program_.latest, entry.xid->time);
    const auto is_near = [this](std::optional<i64> seconds) {
      return seconds && *seconds >= -(waited_ ? kLongestWait : kNear) && *seconds <= kNear;
    };
    entry.is_near = is_near(since_earliest) || is_near(since_latest);
    // A program may run on for long after its last stamped line.
    if (entry.is_near || !(since_latest || since_earliest.value_or(0) < 0)) return;
    const i64 seconds = since_latest.value_or(since_earliest.value_or(0));
    // Clocks differ, but seldom by more than a day, and pids seldom recur in less.
    if (entry.has_pid && std::abs(seconds) < kDay) return;
    entry.objection = offset_text(seconds, "the crash");
    const bool has_zones =
        entry.xid->time->zone && (since_latest ? program_.latest : program_.earliest)->zone;
    if (!has_zones && !entry.xid->time->is_uptime && is_like_time_zones(seconds))
      entry.objection += ", unless the two logs are in different time zones";
  }

  void compare_with_program(Entry& entry) const {
    static const Pattern of_python(tables().messages_file.text("python_processes"));
    const Xid& xid = *entry.xid;
    entry.has_pid = xid.pid && program_.pids.contains(*xid.pid);
    compare_times(entry);
    entry.is_ruled_out = !entry.objection.empty();
    if (entry.is_ruled_out || entry.has_pid) return;
    if (xid.gpu && !seen_.gpus.empty() && !seen_.gpus.contains(*xid.gpu) && !reaches_other_gpus(xid)) {
      entry.objection = "that is none of the GPUs that the program's log names";
      entry.is_ruled_out = true;
      return;
    }
    // Hardware fails under whichever process is running.
    if (entry.is_near && xid.is_of_hardware()) return;
    if (program_.is_python && !xid.process.empty() && !of_python.starts(xid.process)) {
      entry.objection =
          fmt::format("it names the process `{}`, which does not look like this program", xid.process);
    } else if (!entry.is_near && xid.pid && !program_.pids.empty()) {
      // In a container, a process has another pid than the kernel's.
      entry.objection = fmt::format(
          "it names pid {}, which the program's log does not, and no times tie it to the crash", *xid.pid);
    } else if (const auto rest = gap(xid.time, xid.log_end); !entry.is_near && rest > kDay) {
      entry.objection =
          offset_text(-*rest, "the kernel log ends, and the crash has no time to compare it with");
    }
  }

  // Uptimes start again at each boot, so among those the log's order decides.
  static const Entry* newest_of(const std::vector<Entry*>& entries) {
    const Entry* newest = nullptr;
    for (const Entry* entry : entries) {
      const bool is_older = newest != nullptr && gap(newest->xid->time, entry->xid->time).value_or(0) < 0 &&
                            !entry->xid->time->is_uptime;
      if (!is_older) newest = entry;
    }
    return newest;
  }

  // Without better evidence, the crash that someone asks about is the latest.
  void keep_one_episode() {
    std::vector<Entry*> anchors = kept();
    const auto prefer = [&anchors](const auto& is_better) {
      if (std::ranges::any_of(anchors, is_better)) std::erase_if(anchors, std::not_fn(is_better));
    };
    prefer([](const Entry* entry) { return entry->is_tied(); });
    if (!has_program_) prefer([](const Entry* entry) { return !entry->xid->is_aftermath(); });
    const Entry* anchor = newest_of(anchors);
    for (Entry* entry : kept()) {
      const std::optional<i64> seconds = gap(anchor->xid->time, entry->xid->time);
      if (entry->is_tied() || !seconds || std::abs(*seconds) <= (waited_ ? kLongestWait : kNear)) continue;
      entry->objection =
          offset_text(*seconds, fmt::format("Xid {}, {}", anchor->xid->number,
                                            anchor->is_tied() ? "which fits the crash" : "the latest"));
    }
  }

  // The Xid that shows on which GPU the program ran. Alone, the gravest is the subject.
  const Entry* find_witness() {
    std::vector<Entry*> entries = kept();
    if (std::ranges::any_of(entries, &Entry::has_pid)) return *std::ranges::find_if(entries, &Entry::has_pid);
    std::erase_if(entries, [](const Entry* entry) { return entry->xid->is_aftermath(); });
    const auto is_suited = [this](const Entry* entry) {
      return entry->xid->is_of_hardware() != has_program_;
    };
    if (std::ranges::any_of(entries, is_suited)) {
      std::erase_if(entries, std::not_fn(is_suited));
    } else if (has_program_) {
      return nullptr;
    }
    return newest_of(entries);
  }

  void keep_one_gpu() {
    const Entry* witness = find_witness();
    if (witness == nullptr) return;
    const Xid& own = *witness->xid;
    for (Entry* entry : kept()) {
      const Xid& xid = *entry->xid;
      const bool same_process = entry->has_pid || (xid.pid && xid.pid == own.pid);
      if (xid.gpu == own.gpu || same_process || (xid.is_of_hardware() && reaches_other_gpus(xid))) continue;
      entry->objection =
          fmt::format("it is of another GPU than Xid {}{}", own.number,
                      witness->has_pid ? ", which names the program's pid"
                      : has_program_   ? ", which accounts for the crash; check which GPU the program had"
                                       : "");
    }
  }

  // The program's own Xid gives the time and the GPU that its log does not.
  void restore_companions() {
    const std::vector<Entry*> relevant = kept();
    for (Entry& entry : entries_) {
      const auto is_beside = [&](const Entry* other) {
        const std::optional<i64> seconds = gap(other->xid->time, entry.xid->time);
        return other->xid->gpu == entry.xid->gpu && seconds && std::abs(*seconds) <= kNear;
      };
      if (!entry.is_ruled_out && entry.xid->is_of_hardware() && std::ranges::any_of(relevant, is_beside))
        entry.objection.clear();
    }
  }

  std::vector<std::string> notes() {
    std::vector<std::string> notes;
    const std::vector<Entry*> relevant = kept();
    if (has_program_ && !relevant.empty() && std::ranges::none_of(relevant, &Entry::is_tied)) {
      notes.push_back(
          fmt::format("no time or pid in the log ties {} to this crash: check that it is of the same run",
                      title_of(*relevant.front()->xid)));
    }
    // Failing hardware matters to its owner in any case, so it is listed first.
    std::vector<const Entry*> others;
    for (const Entry& entry : entries_) {
      if (!entry.objection.empty()) others.push_back(&entry);
    }
    std::reverse(others.begin(), others.end());
    std::stable_partition(others.begin(), others.end(),
                          [](const Entry* entry) { return entry->xid->is_of_hardware(); });
    size_t listed = 0;
    for (const Entry* entry : others) {
      const std::string note =
          fmt::format("{} ({}) is set aside: {}", title_of(*entry->xid),
                      entry->xid->sighting.message->row.text("summary"), entry->objection);
      if (listed == kMostNotes || std::ranges::count(notes, note) > 0) continue;
      notes.push_back(note);
      ++listed;
    }
    if (others.size() > listed)
      notes.push_back("also set aside: " + counted(others.size() - listed, "more Xid"));
    return notes;
  }

  const Observations& seen_;
  bool has_program_;
  bool waited_;  // For another process, which is the one that failed.
  Circumstances program_;
  std::vector<Entry> entries_;
};

}  // namespace

SortedXids sort_xids(const Observations& seen, const Sighting* failure) {
  return seen.xids.empty() ? SortedXids{} : Sorter(seen, failure).sort();
}

}  // namespace cuwhy::triage
