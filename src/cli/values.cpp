#include "cli/values.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <optional>
#include <sstream>

#include "core/ring/ring.h"
#include "core/support/strings.h"
#include "inspect/data/request.h"

namespace cuwhy::cli {
namespace {

constexpr u64 kLeastMemory = u64{1} << 20;
constexpr u64 kMostMemory = u64{512} << 30;

// Reads a number from the start of `text`, and leaves the rest there.
template <class T>
std::optional<T> take_number(std::string_view& text) {
  T value{};
  const auto [end, failure] = std::from_chars(text.begin(), text.end(), value);
  if (failure != std::errc{}) return std::nullopt;
  text = {end, text.end()};
  return value;
}

template <class T>
std::optional<T> whole_number(std::string_view text) {
  const std::optional<T> value = take_number<T>(text);
  return text.empty() ? value : std::nullopt;
}

// GPU makers' "GB" is 2^30 bytes, so every spelling is a power of 1024.
std::optional<double> bytes_in(std::string_view unit) {
  std::string name = lower_case(unit);
  std::erase(name, ' ');
  if (name.empty() || name == "b") return 1;
  const size_t power = std::string_view("kmgt").find(name[0]);
  const std::string rest = name.substr(1);
  if (power == std::string_view::npos || !(rest.empty() || rest == "b" || rest == "ib")) return std::nullopt;
  return std::pow(1024.0, power + 1);
}

Result<std::optional<i64>> label_from(i64 least, const std::string& text) {
  const std::optional<i64> value = whole_number<i64>(text);
  if (value >= least && value <= data::kMostClasses) return value;
  return error("`{}` is not a whole number from {} to {}", text, least, data::kMostClasses);
}

}  // namespace

Result<session::Ops> parse_ops(const std::string& text) {
  const auto* found = std::ranges::find(session::kOpsNames, text);
  if (found == session::kOpsNames.end()) return error("`{}` is not one of auto, kernels and host", text);
  return static_cast<session::Ops>(found - session::kOpsNames.begin());
}

Result<session::Checks> parse_checks(const std::string& text) {
  session::Checks checks;
  for (size_t begin = 0; begin <= text.size();) {
    const size_t end = std::min(text.find(',', begin), text.size());
    const std::string name = text.substr(begin, end - begin);
    if (name != "all" && std::ranges::count(session::kCheckNames, name) == 0) {
      return error("there is no check `{}`; the checks are memory, init, race, streams, all, nan and leaks",
                   name);
    }
    for (size_t index = 0; index < session::kCheckNames.size(); ++index) {
      const auto check = static_cast<session::Check>(index);
      if (name == "all" ? check <= session::Check::Streams : name == session::kCheckNames.at(index))
        checks.add(check);
    }
    begin = end + 1;
  }
  return checks;
}

Result<int> parse_gpus(const std::string& text) {
  using session::kMostGpus;
  const int count = whole_number<int>(text).value_or(0);
  if (count < 1 || count > kMostGpus) return error("`{}` is not a number from 1 to {}", text, kMostGpus);
  return count;
}

Result<u64> parse_gpu_memory(const std::string& text) {
  std::string_view rest = text;
  const std::optional<double> number = take_number<double>(rest);
  const std::optional<double> unit = bytes_in(rest);
  if (!number || !unit || std::isnan(*number))
    return error("`{}` is not a size such as 16GiB or 512MiB", text);
  const double bytes = *number * *unit;
  if (bytes < kLeastMemory)
    return error("`{}` is less than 1 MiB; give a size with its unit, such as 16GiB", text);
  if (bytes > kMostMemory) return error("`{}` is more than the limit of 512 GiB", text);
  return static_cast<u64>(bytes);
}

Result<int> parse_gpu_arch(const std::string& text) {
  std::string_view rest = text;
  const int major = take_number<int>(rest).value_or(0);
  const bool has_minor =
      rest.size() == 2 && rest[0] == '.' && std::isdigit(static_cast<unsigned char>(rest[1])) != 0;
  if (major < 5 || major > 12 || !has_minor) {
    return error("`{}` is not a compute capability from 5.0 to 12.9, such as 8.6", text);
  }
  return 10 * major + (rest[1] - '0');
}

Result<std::optional<i64>> parse_classes(const std::string& text) { return label_from(1, text); }

Result<std::optional<i64>> parse_ignored_label(const std::string& text) {
  return label_from(-data::kMostClasses, text);
}

Result<std::vector<std::string>> parse_mechanisms(const std::string& text) {
  constexpr std::array<std::string_view, 3> kKnown = {recorder::kRules, recorder::kGraphMarkers,
                                                      recorder::kGuardPages};
  std::vector<std::string> names;
  std::istringstream list(text);
  for (std::string name; std::getline(list, name, ',');) {
    if (std::ranges::count(kKnown, name) == 0)
      return error("`{}` is none of {}", name, fmt::join(kKnown, ", "));
    names.push_back(name);
  }
  return names;
}

Result<u64> parse_count(const std::string& text) {
  const u64 steps = whole_number<u64>(text).value_or(0);
  if (steps == 0) return error("`{}` is not a whole number from 1 to 2^64 - 1", text);
  return steps;
}

}  // namespace cuwhy::cli
