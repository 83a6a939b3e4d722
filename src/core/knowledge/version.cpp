#include "core/knowledge/version.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <vector>

#include "core/support/integers.h"
#include "core/support/strings.h"

namespace cuwhy::knowledge {
namespace {

std::vector<u64> numbers_of(std::string_view version) {
  std::vector<u64> numbers;
  const char* const end = version.data() + version.size();
  for (const char* next = version.data(); next != end; ++next) {
    u64 number = 0;
    const auto [stop, failure] = std::from_chars(next, end, number);
    if (failure != std::errc{}) break;
    numbers.push_back(number);
    next = stop;
    if (next == end || *next != '.') break;
  }
  return numbers;
}

bool meets(std::string_view version, std::string_view condition) {
  const std::string_view relation = condition.substr(0, condition.find_first_not_of("<>="));
  const std::string_view bound = condition.substr(relation.size());
  const std::vector<u64> wanted = numbers_of(bound);
  std::vector<u64> numbers = numbers_of(version);
  if (wanted.empty() || numbers.empty()) return version == condition;
  if (relation.empty()) {
    numbers.resize(wanted.size());
    return numbers == wanted;
  }
  const std::strong_ordering order = compare_versions(version, bound);
  return relation.find(std::is_lt(order) ? '<' : (std::is_gt(order) ? '>' : '=')) != std::string_view::npos;
}

}  // namespace

std::string package_key(std::string_view name) {
  std::string key;
  for (const unsigned char letter : name) {
    key += letter == '_' || letter == '.' ? '-' : static_cast<char>(std::tolower(letter));
  }
  return key;
}

std::strong_ordering compare_versions(std::string_view left, std::string_view right) {
  std::vector<u64> lefts = numbers_of(left);
  std::vector<u64> rights = numbers_of(right);
  lefts.resize(std::max(lefts.size(), rights.size()));
  rights.resize(lefts.size());
  return lefts <=> rights;
}

bool is_within(std::string_view version, std::string_view range) {
  return std::ranges::any_of(split(range, "|"), [&](std::string_view choice) {
    return std::ranges::all_of(
        split(choice, ","), [&](std::string_view condition) { return meets(version, trimmed(condition)); });
  });
}

}  // namespace cuwhy::knowledge
