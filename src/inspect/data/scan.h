// Reads the files of a set on all cores.
#pragma once

#include <functional>
#include <map>

#include "inspect/data/formats/archive.h"
#include "inspect/data/formats/coco.h"
#include "inspect/data/formats/yolo.h"
#include "inspect/data/plan.h"

namespace cuwhy::data {

inline constexpr size_t kBadValuesKept = 8;

struct BadValue {
  Label value = 0;
  u64 count = 0;
  // Of the first: in a mask, and in a text file.
  u64 offset = 0;
  std::vector<i64> index;
  Location place;
};

struct CocoResult {
  CocoFile file;
  std::map<CocoId, int> lines;  // Of each category's first annotation.
};

struct FileResult {
  enum class Outcome : u8 { Read, Unreadable, Doubtful, NotLabels };  // A doubtful one may hold labels.

  std::string path;
  std::string array;  // In an archive.
  size_t array_index = 0;
  Outcome outcome = Outcome::Read;
  std::string reason;  // Why it was not read.
  std::string help;
  std::vector<BadValue> bad;  // The first few.
  u64 bad_values = 0;         // How many different ones there are, at least.
  u64 bad_elements = 0;
  bool colour = false;
  bool smeared = false;
  bool in_alpha = false;
  bool quantised = false;
  bool has_byte_order_mark = false;
  std::string_view lossy;
  u8 channels = 1;
  u8 stretch = 1;
  YoloFlaw malformed;
  YoloFlaw unnormalised;
  std::unique_ptr<CocoResult> coco;

  void set_aside(Outcome how, std::string why, std::string advice) {
    outcome = how;
    reason = std::move(why);
    help = std::move(advice);
  }

  // "a.png", "a.npz[label]".
  std::string name() const { return array.empty() ? path : path + '[' + array + ']'; }
};

struct Totals {
  struct Entry {
    u64 count = 0;
    u64 files = 0;
  };

  std::map<Label, Entry, LabelOrder> values;
  std::map<Label, Entry, LabelOrder> odd_values;  // The lowest of those that are not small whole numbers.
  u64 others = 0;

  void add(Label value, u64 count);
};

struct Scan {
  std::vector<FileResult> files;  // An archive has one for each array.
  Totals labels;
  Totals colours;
};

// `progress` is called after each file, by one thread at a time.
Scan scan_files(const LabelSet& set, const std::function<void()>& progress);

// With the values that `rules`' loader sees.
Result<Mask> load_mask(Archive& archive, size_t index, const Rules& rules);

// Whether it is a valid label divided by 255, as when a mask is converted like an image.
bool is_divided_label(Label value, const Rules& rules);

bool is_bad(const Mask& mask, Label value, const Rules& rules);

}  // namespace cuwhy::data
