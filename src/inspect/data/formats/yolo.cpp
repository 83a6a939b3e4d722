#include "inspect/data/formats/yolo.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <map>
#include <optional>

#include "core/support/strings.h"
#include "core/support/text.h"
#include "inspect/data/files.h"

namespace cuwhy::data {
namespace {

constexpr size_t kLeastFields = 5;
constexpr double kMargin = 0.01;  // Ultralytics forgives this much.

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

bool resembles_object(std::string_view line) {
  size_t fields = 0;
  size_t numbers = 0;
  for (std::string_view field; !(field = take_field(line, " \t,;")).empty(); ++fields)
    numbers += number_in(field) ? 1 : 0;
  return fields >= kLeastFields && numbers + 1 >= fields;
}

// The class and the box. Later fields may be a keypoint's visibility or a track's number.
struct Object {
  std::array<std::string_view, kLeastFields> fields;
  std::array<double, kLeastFields> numbers{};
};

Result<Object> object_in(std::string_view line) {
  Object object;
  size_t count = 0;
  for (std::string_view field; !(field = take_field(line)).empty(); ++count) {
    const auto number = number_in(field);
    if (!number) {
      const bool commas = field.find_first_of(",;") != std::string_view::npos;
      return error("`{}` is not a number{}", field.substr(0, 40),
                   commas ? "; separate fields by spaces, and write decimals with a point" : "");
    }
    if (count >= kLeastFields) continue;
    object.fields[count] = field;
    object.numbers[count] = *number;
  }
  if (count >= kLeastFields) return object;
  return error("it has {}, but a class and a box are 5", counted(count, "field"));
}

class Reader {
 public:
  void add(std::string_view line, int number) {
    if (trimmed(line).empty()) return;
    const Result<Object> object = object_in(line);
    if (!object) {
      if (file.malformed.line != 0) return;
      file.plausible = !file.classes.empty() || resembles_object(line);
      file.malformed = {number, object.error().message};
      return;
    }
    file.plausible = true;
    const int column = static_cast<int>(object->fields[0].data() - line.data()) + 1;
    count({object->numbers[0] + 0, 0, number, column, column + static_cast<int>(object->fields[0].size())});
    for (size_t index = 1; index < kLeastFields && file.unnormalised.line == 0; ++index) {
      if (object->numbers[index] >= -kMargin && object->numbers[index] <= 1 + kMargin) continue;
      file.unnormalised = {number, fmt::format("a coordinate is {}", object->fields[index].substr(0, 40))};
    }
  }

  YoloFile file;

 private:
  void count(const YoloClass& first) {
    auto position = positions_.find(first.label);
    if (position == positions_.end()) {
      if (!is_small_whole(first.label) && ++odd_labels_ > kMostOddValues) return void(++file.others);
      position = positions_.emplace(first.label, file.classes.size()).first;
      file.classes.push_back(first);
    }
    ++file.classes[position->second].objects;
  }

  std::map<Label, size_t, LabelOrder> positions_;
  size_t odd_labels_ = 0;
};

}  // namespace

YoloFile read_yolo(std::string_view text) {
  Reader reader;
  for (int number = 1; !text.empty(); ++number) reader.add(take_line(text), number);
  return std::move(reader.file);
}

}  // namespace cuwhy::data
