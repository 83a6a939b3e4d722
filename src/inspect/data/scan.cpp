#include "inspect/data/scan.h"

#include <atomic>
#include <mutex>
#include <numeric>

#include "core/support/thread_pool.h"
#include "inspect/data/examine.h"
#include "inspect/data/names.h"
#include "inspect/data/paths.h"
#include "inspect/data/search.h"

namespace cuwhy::data {
namespace {

using enum FileResult::Outcome;
using Results = std::vector<std::vector<FileResult>>;  // For each of a set's files.

Result<> examine(const LabelSet& set, const LabelFile& file, Workspace& workspace,
                 const Examined& examined) try {
  if (set.format == Format::Mask) return examine_masks(file, set.rules, workspace, examined);
  FileResult result{.path = file.path};
  const Result<Census> census = set.format == Format::Coco ? examine_coco(file, workspace, result)
                                                           : examine_yolo(file, set.rules, workspace, result);
  if (!census) return census.error();
  examined(std::move(result), *census);
  return {};
} catch (const std::bad_alloc&) {
  return Error{"there is not enough memory to read it"};
}

void scan_some(const LabelSet& set, const std::vector<size_t>& chosen, bool certain, Results& results,
               Scan& scan, const std::function<void()>& progress) {
  std::atomic<size_t> next = 0;
  std::mutex mutex;
  run_on_workers(std::min<size_t>(worker_count(), chosen.size()), [&] {
    Workspace workspace;
    for (size_t turn = 0; (turn = next++) < chosen.size();) {
      const LabelFile& file = set.files[chosen[turn]];
      std::vector<FileResult>& own = results[chosen[turn]];
      own.clear();
      const auto keep = [&](FileResult result, const Census& census) {
        if (result.outcome == Read) {
          const std::lock_guard lock(mutex);
          Totals& totals = result.colour ? scan.colours : scan.labels;
          totals.others += census.others;
          for (const Tally& tally : census.tallies) totals.add(tally.value, tally.count);
        } else {
          result.bad.clear();
        }
        own.push_back(std::move(result));
      };
      const Result<> read = examine(set, {file.path, certain || file.certain}, workspace, keep);
      if (!read)
        own.push_back(
            {.path = file.path, .outcome = Unreadable, .reason = read.error().message, .help = kScanHelp});
      const std::lock_guard lock(mutex);
      progress();
    }
  });
}

bool is_other_text(const LabelSet& set, const FileResult& file) {
  return set.format == Format::Yolo && file.outcome != Read && is_known_other_text(file.path);
}

// What did not look like labels, in a folder that otherwise holds labels, is a broken one of them.
std::vector<size_t> strays_among_labels(const LabelSet& set, const Results& results) {
  const auto counts = [&](const std::vector<FileResult>& own) {
    return own.size() == 1 && own[0].array.empty() && !is_other_text(set, own[0]);
  };
  std::map<std::string, std::pair<u64, u64>> folders;  // Labels, and others.
  for (const std::vector<FileResult>& own : results) {
    if (!counts(own)) continue;
    auto& [labels, others] = folders[folder_of(own[0].path)];
    if (own[0].outcome == Read) ++labels;
    if (own[0].outcome == NotLabels || own[0].outcome == Doubtful) ++others;
  }
  std::vector<size_t> strays;
  for (size_t index = 0; index < results.size() && set.format != Format::Coco; ++index) {
    if (!counts(results[index])) continue;
    const FileResult& file = results[index][0];
    const auto [labels, others] = folders[folder_of(file.path)];
    // Images and their masks can share a folder.
    const bool outnumbered = labels >= (set.format == Format::Mask ? 3 * others : others);
    if (outnumbered && (file.outcome == NotLabels || file.outcome == Doubtful)) strays.push_back(index);
  }
  return strays;
}

}  // namespace

void Totals::add(Label value, u64 count) {
  Entry& entry = (is_small_whole(value) ? values : odd_values)[value];
  entry.count += count;
  ++entry.files;
  if (odd_values.size() <= kMostOddValues) return;
  // Dropping the highest gives the same result in whatever order the files come.
  others += odd_values.rbegin()->second.count;
  odd_values.erase(std::prev(odd_values.end()));
}

Scan scan_files(const LabelSet& set, const std::function<void()>& progress) {
  Scan scan;
  Results results(set.files.size());
  std::vector<size_t> all(set.files.size());
  std::iota(all.begin(), all.end(), 0);
  scan_some(set, all, false, results, scan, progress);
  scan_some(set, strays_among_labels(set, results), true, results, scan, [] {});
  for (std::vector<FileResult>& own : results) {
    std::ranges::move(own, std::back_inserter(scan.files));
    own = std::vector<FileResult>();
  }
  return scan;
}

}  // namespace cuwhy::data
