// The checks are those of verify_image_label in ultralytics/data/utils.py, as of 8.4, in its float32.
#include "inspect/data/formats/yolo.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <optional>

#include "core/support/strings.h"
#include "core/support/text.h"
#include "inspect/data/files.h"

namespace cuwhy::data {
namespace {

constexpr size_t kBoxFields = 5;
constexpr size_t kMostFields = 1 << 20;
// Ultralytics forgives this much.
constexpr float kLeast = -0.01F;
constexpr float kMost = 1.01F;

// Removes the first field. Empty if there is none.
std::string_view take_field(std::string_view& line, std::string_view separators = " \t") {
  const auto separates = [&](char letter) {
    return std::ranges::find(separators, letter) != separators.end();
  };
  const char* start = std::ranges::find_if_not(line, separates);
  const char* end = std::find_if(start, line.end(), separates);
  line = {end, line.end()};
  return {start, end};
}

std::optional<double> number_in(std::string_view field) {
  if (field.starts_with('+')) field.remove_prefix(1);
  double number = 0;
  const auto [end, failure] = std::from_chars(field.begin(), field.end(), number);
  return failure == std::errc{} && end == field.end() ? std::optional(number) : std::nullopt;
}

// A long row of whole numbers is more likely a mask's.
bool resembles_object(std::string_view line) {
  const bool has_fractions = line.find('.') != std::string_view::npos;
  size_t fields = 0;
  size_t numbers = 0;
  for (std::string_view field; !(field = take_field(line, " \t,;")).empty(); ++fields)
    numbers += number_in(field) ? 1 : 0;
  return fields >= kBoxFields && numbers + 1 >= fields && (has_fractions || fields <= 2 * kBoxFields);
}

using Row = std::vector<float>;

Result<> read_row(std::string_view line, Row& row) {
  row.clear();
  for (std::string_view field; !(field = take_field(line)).empty();) {
    const auto number = number_in(field);
    if (!number) {
      const bool commas = field.find_first_of(",;") != std::string_view::npos;
      return error("`{}` is not a number{}", field.substr(0, 40),
                   commas ? "; separate fields by spaces, and write decimals with a point" : "");
    }
    if (row.size() == kMostFields) return error("it has more than the limit of {} fields", kMostFields);
    row.push_back(static_cast<float>(*number));
  }
  if (row.size() >= kBoxFields) return {};
  return error("it has {}, but a class and a box are 5", counted(row.size(), "field"));
}

// Without a config, only the visibilities tell keypoints from a polygon.
Keypoints guess_keypoints(const Row& row) {
  if ((row.size() - kBoxFields) % 3 != 0) return {};
  for (size_t at = kBoxFields + 2; at < row.size(); at += 3) {
    if (row[at] != 0 && row[at] != 1 && row[at] != 2) return {};
  }
  return {(row.size() - kBoxFields) / 3, 3};
}

std::string unpaired_text(const Row& row) {
  if (row.size() == kBoxFields + 1)
    return "it has 6 fields, but a class and a box are 5; is the last a confidence?";
  bool has_classes = row.size() % kBoxFields == 0;
  for (size_t at = 0; has_classes && at < row.size(); at += kBoxFields) has_classes = is_whole(row[at]);
  if (has_classes) return fmt::format("it has {} objects; is a line break missing?", row.size() / kBoxFields);
  return fmt::format("it has {} coordinates, but a polygon's come in pairs", row.size() - 1);
}

// Each of these returns what is wrong, or nothing.
std::string check_size(const Row& row) {
  if (row[3] >= 0 && row[4] >= 0) return {};
  return fmt::format("its box is {} wide and {} high", row[3], row[4]);
}

std::string check_box(const Row& row) {
  for (size_t at = 1; at < kBoxFields; ++at) {
    if (!(row[at] >= kLeast && row[at] <= kMost)) return fmt::format("a coordinate is {}", row[at]);
  }
  return check_size(row);
}

// Only its box counts, so a point may lie a little further out.
std::string check_polygon(const Row& row) {
  for (const size_t axis : {1, 2}) {
    float low = row[axis];
    float high = row[axis];
    for (size_t at = axis; at < row.size(); at += 2) {
      if (std::isnan(row[at])) return "a coordinate is nan";
      low = std::min(low, row[at]);
      high = std::max(high, row[at]);
    }
    const float middle = (low + high) / 2;
    if (!(middle >= kLeast && middle <= kMost && high - low <= kMost))
      return fmt::format("a coordinate is {}", high - 1 > -low ? high : low);
  }
  return {};
}

std::string check_pose(const Row& row, const Keypoints& keypoints) {
  for (size_t at = 1; at < row.size(); ++at) {
    const bool is_point = at >= kBoxFields && (at - kBoxFields) % keypoints.fields < 2;
    if (!(row[at] >= kLeast) || (is_point && row[at] > kMost))
      return fmt::format("a coordinate is {}", row[at]);
  }
  return check_size(row);
}

class Reader {
 public:
  explicit Reader(const std::optional<Keypoints>& keypoints) : keypoints_(keypoints) {}

  void add(std::string_view line, int number) {
    if (trimmed(line).empty()) return;
    const Result<> read = read_row(line, row_);
    if (!has_lines_) file.plausible = resembles_object(line);
    has_lines_ = true;
    if (!read) flaw(file.malformed, number, read.error().message);
    // A line past the limit still has a class.
    if (!read && row_.size() < kMostFields) return;
    std::string_view rest = line;
    const std::string_view label = take_field(rest);
    const int column = static_cast<int>(label.data() - line.data()) + 1;
    count({number_in(label).value_or(0) + 0, 0, number, column, column + static_cast<int>(label.size())});
    if (read) judge(number);
  }

  YoloFile file;

 private:
  static void flaw(YoloFlaw& first, int number, std::string message) {
    if (first.line == 0 && !message.empty()) first = {number, std::move(message)};
  }

  void judge(int number) {
    const Keypoints keypoints = keypoints_ ? *keypoints_ : guess_keypoints(row_);
    if (keypoints.count > 0) {
      if (!keypoints_) flaw(file.unnormalised, number, check_box(row_));
      const size_t wanted = kBoxFields + keypoints.count * keypoints.fields;
      if (row_.size() == wanted) return flaw(file.unnormalised, number, check_pose(row_, keypoints));
      return flaw(file.malformed, number,
                  fmt::format("it has {} fields, but with `kpt_shape: [{}, {}]` an object has {}",
                              row_.size(), keypoints.count, keypoints.fields, wanted));
    }
    if (row_.size() % 2 == 0) return flaw(file.malformed, number, unpaired_text(row_));
    const bool is_box = row_.size() == kBoxFields;
    (is_box ? box_line_ : polygon_line_) = number;
    if (box_line_ > 0 && polygon_line_ > 0 && file.malformed.line == 0) {
      flaw(file.malformed, number,
           fmt::format("line {} is a box and line {} a polygon, but a file may have only one kind", box_line_,
                       polygon_line_));
    }
    flaw(file.unnormalised, number, is_box ? check_box(row_) : check_polygon(row_));
  }

  void count(const YoloClass& first) {
    auto position = positions_.find(first.label);
    if (position == positions_.end()) {
      if (!is_small_whole(first.label) && ++odd_labels_ > kMostOddValues) return void(++file.others);
      position = positions_.emplace(first.label, file.classes.size()).first;
      file.classes.push_back(first);
    }
    ++file.classes[position->second].objects;
  }

  std::optional<Keypoints> keypoints_;
  Row row_;
  std::map<Label, size_t, LabelOrder> positions_;
  size_t odd_labels_ = 0;
  int box_line_ = 0;
  int polygon_line_ = 0;
  bool has_lines_ = false;
};

}  // namespace

YoloFile read_yolo(std::string_view text, const std::optional<Keypoints>& keypoints) {
  Reader reader(keypoints);
  for (int number = 1; !text.empty(); ++number) reader.add(take_line(text), number);
  return std::move(reader.file);
}

}  // namespace cuwhy::data
