#include "cli/vocabulary.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "core/finding/catalogue.h"
#include "core/session/options.h"
#include "core/support/strings.h"

namespace cuwhy::cli {
namespace {

using Names = std::vector<std::string>;

// Letters to add, drop, change or swap with their neighbour.
size_t edit_distance(std::string_view one, std::string_view other) {
  std::vector table(one.size() + 1, std::vector<size_t>(other.size() + 1));
  for (size_t i = 0; i <= one.size(); ++i) {
    for (size_t j = 0; j <= other.size(); ++j) {
      size_t& cost = table[i][j] = std::max(i, j);
      if (i == 0 || j == 0) continue;
      cost = std::min({table[i - 1][j] + 1, table[i][j - 1] + 1,
                       table[i - 1][j - 1] + (one[i - 1] != other[j - 1] ? 1 : 0)});
      if (i > 1 && j > 1 && one[i - 1] == other[j - 2] && one[i - 2] == other[j - 1])
        cost = std::min(cost, table[i - 2][j - 2] + 1);
    }
  }
  return table.back().back();
}

std::string bare(std::string_view word) {
  std::string letters = lower_case(word);
  std::erase_if(letters, [](char letter) { return letter == '-' || letter == '_'; });
  return letters;
}

template <class Named>
const Named* find_named(const std::vector<Named>& all, std::string_view name) {
  const auto found = std::ranges::find(all, name, &Named::name);
  return found != all.end() ? &*found : nullptr;
}

template <class Named>
Names names_of(const std::vector<Named>& all) {
  Names names;
  for (const Named& each : all) {
    if (!each.name.empty()) names.push_back(each.name);
  }
  return names;
}

bool is_option(std::string_view word) {
  return word.size() > 1 && word[0] == '-' && std::isdigit(static_cast<unsigned char>(word[1])) == 0;
}

std::string unknown_option_text(const Vocabulary& vocabulary, const CommandName& command,
                                const std::string& name) {
  const std::string text = fmt::format("there is no option `{}`", name);
  for (const CommandName& other : vocabulary) {
    if (other.name.empty() || find_named(other.options, name) == nullptr) continue;
    return command.name.empty()
               ? fmt::format("`{0}` goes after a command, as in `cuwhy {1} {0}`", name, other.name)
               : fmt::format("`{}` is an option of `{}`, not of `{}`", name, other.name, command.name);
  }
  const std::string meant = nearest(name, names_of(command.options));
  return meant.empty() ? text : fmt::format("{}; did you mean `{}`?", text, meant);
}

Names values_of(const std::string& command, const std::string& option) {
  Names values;
  const auto add = [&](const auto& names) { values.insert(values.end(), names.begin(), names.end()); };
  if (option == "--ops") add(session::kOpsNames);
  if (option == "--checks") {
    add(session::kCheckNames);
    values.emplace_back("all");
  }
  if (option.empty() && command == "completion") add(Names{"bash", "fish", "zsh"});
  if (option.empty() && command == "explain") {
    add(kCodeNames);
    add(kCauseNames);
  }
  return values;
}

Names candidates_for(const Vocabulary& vocabulary, const Names& words) {
  const bool wants_option = words.back().starts_with('-');
  if (words.size() == 1)
    return wants_option ? names_of(find_named(vocabulary, "")->options) : names_of(vocabulary);
  const CommandName* command = find_named(vocabulary, words.front());
  if (command == nullptr) return {};
  for (size_t at = 1; at + 1 < words.size(); ++at) {
    if (words[at] == "--" || (command->takes_command && !is_option(words[at]))) return {};
    const OptionName* option = find_named(command->options, words[at]);
    if (option != nullptr && option->takes_value && ++at + 1 == words.size())
      return values_of(command->name, option->name);
  }
  return wants_option ? names_of(command->options) : values_of(command->name, "");
}

}  // namespace

std::string nearest(std::string_view word, const Names& names) {
  constexpr size_t kEnoughToGuess = 3;
  constexpr size_t kLongestWord = 64;
  const std::string typed = bare(word.substr(0, kLongestWord));
  std::string best;
  size_t least = std::string::npos;
  for (const std::string& name : names) {
    const std::string known = bare(name);
    const size_t distance = edit_distance(typed, known);
    const bool is_part = std::min(typed.size(), known.size()) >= kEnoughToGuess &&
                         (known.starts_with(typed) || known.ends_with(typed) || typed.ends_with(known));
    if ((is_part || distance <= known.size() / 3) && distance < least) {
      least = distance;
      best = name;
    }
  }
  return best;
}

std::string unknown_word_text(const Vocabulary& vocabulary, const Names& words) {
  if (words.empty()) return "";
  const std::string& first = words.front();
  const CommandName* command = find_named(vocabulary, is_option(first) ? "" : first);
  if (command == nullptr) {
    Names names = names_of(vocabulary);
    for (const OptionName& option : find_named(vocabulary, "")->options) names.push_back(option.name);
    const std::string meant = nearest(first, names);
    return fmt::format("there is no command `{}`; {}", first,
                       meant.empty() ? fmt::format("to check a program, use `cuwhy run {} ...`", first)
                                     : fmt::format("did you mean `{}`?", meant));
  }
  for (size_t at = 0; at < words.size() && words[at] != "--"; ++at) {
    if (!is_option(words[at]) || words[at] == "-h") continue;
    const std::string name = words[at].substr(0, words[at].find('='));
    const OptionName* option = find_named(command->options, name);
    if (option == nullptr) return unknown_option_text(vocabulary, *command, name);
    if (option->takes_value && name == words[at]) ++at;
  }
  return "";
}

Names completions(const Vocabulary& vocabulary, const Names& words) {
  if (words.empty()) return {};
  // Only the last of a list with commas is still open.
  const std::string done = words.back().substr(0, words.back().rfind(',') + 1);
  Names found;
  for (const std::string& candidate : candidates_for(vocabulary, words)) {
    std::string whole = done + candidate;
    if (whole.starts_with(words.back()) && std::ranges::count(found, whole) == 0)
      found.push_back(std::move(whole));
  }
  return found;
}

}  // namespace cuwhy::cli
