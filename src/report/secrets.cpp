#include "report/secrets.h"

#include <unistd.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "report/pattern.h"

namespace cuwhy::report {
namespace {

constexpr size_t kShortestKnown = 6;  // A shorter value would turn up by chance.

// In a command, a word is a whole value whatever it holds.
std::vector<Span> secrets_in_word(const std::vector<std::string>& command, size_t index,
                                  const KnownSecrets& known) {
  static const Pattern option(R"(--?[\w.-]+$)");
  static const Pattern takes_script("-[a-z]*c$");
  static const Pattern assignment(R"(([+~]*[\w./@-]+)=)");
  constexpr size_t kWordsOfContext = 6;
  const std::string_view word = command[index];
  const std::string_view previous = index > 0 ? std::string_view(command[index - 1]) : "";
  if (option.starts(previous) && !word.starts_with("--") && !(option.starts(word) && word.size() <= 2) &&
      is_secret(secrecy_of(previous), word)) {
    return {{0, word.size()}};
  }
  if (std::string name; !takes_script.starts(previous) && assignment.starts(word, &name) &&
                        is_secret(secrecy_of(name), word.substr(name.size() + 1))) {
    return {{name.size() + 1, word.size()}};
  }
  // The words before it tell of `wandb login KEY` and `curl -u user:password`.
  std::string line;
  for (size_t each = index - std::min(index, kWordsOfContext); each < index; ++each) {
    if (command[each].find_first_of("'\"=") == std::string::npos) line += command[each] + ' ';
  }
  const size_t start = line.size();
  std::vector<Span> spans;
  for (const Span& span : search_secrets(line.append(word), Syntax::Text, known)) {
    if (span.end > start) spans.push_back({std::max(span.begin, start) - start, span.end - start});
  }
  return spans;
}

void learn(KnownSecrets& known, const std::vector<std::string>& command) {
  for (size_t index = 0; index < command.size(); ++index) {
    for (const auto [begin, end] : secrets_in_word(command, index, {})) {
      if (end - begin >= kShortestKnown) known.insert(command[index].substr(begin, end - begin));
    }
  }
}

KnownSecrets& known_secrets() {
  static KnownSecrets known = [] {
    KnownSecrets values;
    for (char** variable = environ; *variable != nullptr; ++variable) learn(values, {*variable});
    return values;
  }();
  return known;
}

std::string with_masks(std::string_view text, const std::vector<Span>& spans) {
  std::string result;
  size_t done = 0;
  for (const Span& span : spans) {
    result.append(text.substr(done, span.begin - done)).append(kMask);
    done = span.end;
  }
  return result.append(text.substr(done));
}

void mask_strings(Json& json, std::string_view key) {
  // These hold our own names, which a password such as `memory` must not change.
  static const Pattern is_ours(
      "(?:verdict|code|severity|id|confidence|kind|space|role|phase|checks|ops|fit|format)$");
  if (json.is_string()) {
    if (!is_ours.starts(key)) json = masked(json.get_ref<const std::string&>());
  } else if (json.is_object()) {
    for (const auto& [name, value] : json.items()) mask_strings(value, name);
  } else if (json.is_array() && key.ends_with("command")) {
    json = masked_command(json.get<std::vector<std::string>>());
  } else if (json.is_array()) {
    for (Json& item : json) mask_strings(item, key);
  }
}

}  // namespace

void learn_secrets(const std::vector<std::string>& command) { learn(known_secrets(), command); }

std::vector<Span> find_secrets(std::string_view text, Syntax syntax) {
  return search_secrets(text, syntax, known_secrets());
}

std::string masked(std::string_view text, Syntax syntax) {
  return with_masks(text, find_secrets(text, syntax));
}

std::vector<std::string> masked_command(std::vector<std::string> command) {
  // From the end, so that each word is judged by the words that stood before it.
  for (size_t index = command.size(); index-- > 0;)
    command[index] = with_masks(command[index], secrets_in_word(command, index, known_secrets()));
  return command;
}

Json masked_json(Json json) {
  mask_strings(json, "");
  return json;
}

Finding masked_finding(const Finding& finding) { return masked_json(finding).get<Finding>(); }

}  // namespace cuwhy::report
