#include "report/words.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "core/support/text.h"
#include "report/secrets.h"

namespace cuwhy::report {

std::string listed(std::vector<std::string> items, size_t limit) {
  if (items.size() > limit + 1) {
    items[limit] = fmt::format("{} more", items.size() - limit);
    items.resize(limit + 1);
  }
  std::string text;
  for (size_t index = 0; index < items.size(); ++index) {
    if (index > 0) text += index + 1 == items.size() ? " and " : ", ";
    text += items[index];
  }
  return text;
}

std::string ranks_text(const std::vector<int>& ranks) {
  std::vector<std::string> numbers(ranks.size());
  std::ranges::transform(ranks, numbers.begin(), [](int rank) { return std::to_string(rank); });
  return (ranks.size() == 1 ? "rank " : "ranks ") + listed(numbers);
}

std::string short_path(const std::string& path) {
  namespace fs = std::filesystem;
  std::error_code removed;
  const fs::path whole = fs::path(path).lexically_normal();
  const fs::path relative = whole.lexically_relative(fs::current_path(removed));
  return relative.empty() || *relative.begin() == ".." ? whole : relative;
}

std::string place_text(const Location& place) {
  return fmt::format("{}:{}", short_path(place.file), place.line);
}

std::string work_text(const session::Counters& counters) {
  using enum session::Counter;
  std::vector<std::string> parts;
  const auto add = [&](session::Counter counter, std::string_view one, std::string_view many) {
    const u64 count = counters[counter];
    if (count > 0) parts.push_back(fmt::format("{} {}", count, count == 1 ? one : many));
  };
  add(Launches, "kernel launch", "kernel launches");
  add(HostOperators, "operator run on the host", "operators run on the host");
  add(LibraryCalls, "library call", "library calls");
  add(Allocations, "allocation", "allocations");
  add(Copies, "copy", "copies");
  return parts.empty() ? counted(counters[RuntimeCalls], "CUDA call") : listed(parts);
}

std::string signal_text(int signal) { return fmt::format("signal {} ({})", signal, strsignal(signal)); }

std::string arch_text(int arch) { return fmt::format("{}.{}", arch / 10, arch % 10); }

std::string command_text(const std::vector<std::string>& command) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || std::string_view("%+,-./:=@_").find(letter) != std::string_view::npos;
  };
  std::string text;
  for (const std::string& word : masked_command(command)) {
    if (!text.empty()) text += ' ';
    if (!word.empty() && std::ranges::all_of(word, is_plain)) {
      text += word;
      continue;
    }
    text += '\'';
    for (const char letter : word) text += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
    text += '\'';
  }
  return text;
}

std::string filling_in_text(const std::vector<std::string>& command) {
  if (command_text(command).find(kMask) == std::string::npos) return {};
  return fmt::format("fill in each {}, which stands for a secret", kMask);
}

}  // namespace cuwhy::report
