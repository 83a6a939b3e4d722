#include "report/wording/facts.h"

#include <fmt/args.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <stdexcept>

#include "report/wording/label_advice.h"
#include "report/wording/phrases.h"

namespace cuwhy::wording {
namespace {

const Phrase* find_phrase(std::string_view id) {
  for (const auto table : {rule_phrases(), advice_phrases(), origin_phrases(), coverage_phrases()}) {
    if (const auto found = std::ranges::find(table, id, &Phrase::id); found != table.end()) return &*found;
  }
  return nullptr;
}

std::string label_advice(const Json& fact) {
  LabelClues clues{.classes = fact.at("classes"),
                   .values = fact.at("values"),
                   .is_mask = fact.at("is_mask"),
                   .is_complete = fact.at("is_complete"),
                   .is_data = fact.at("is_data")};
  if (fact.at("ignored").is_number()) clues.ignored = fact["ignored"];
  for (const i64 value : clues.values) {
    if (value < 0 || value >= clues.classes) clues.bad.insert(value);
  }
  const std::optional<LabelAdvice> advice = advice_for(clues);
  return advice ? fmt::format("{}: {}", advice->observation, advice->help)
                : fact.at("otherwise").get<std::string>();
}

std::string sentence_for(const Json& fact) {
  const std::string id = fact.at("fact");
  if (id == "label-advice") return label_advice(fact);
  const Phrase* phrase = fact.value("count", Json()) == 1 ? find_phrase(id + ".one") : nullptr;
  if (phrase == nullptr) phrase = find_phrase(id);
  if (phrase == nullptr) throw std::invalid_argument(fmt::format("there are no words for `{}`", id));
  fmt::dynamic_format_arg_store<fmt::format_context> values;
  for (const auto& [name, value] : fact.items()) values.push_back(fmt::arg(name.c_str(), value_text(value)));
  return fmt::vformat(phrase->text, values);
}

}  // namespace

std::string value_text(const Json& value) {
  if (value.is_string()) return value;
  if (!value.is_array()) return json_text(value);
  std::string items;
  for (const Json& item : value) items += (items.empty() ? "" : ", ") + value_text(item);
  return '[' + items + ']';
}

void word_facts(Json& json) {
  if (!json.is_structured()) return;
  for (Json& part : json) word_facts(part);
  if (json.contains("fact")) json = sentence_for(json);
}

Result<std::string> word_json(std::string_view text) {
  try {
    Json json = Json::parse(text);
    word_facts(json);
    return json_text(json);
  } catch (const std::exception& failure) {
    return Error{failure.what()};
  }
}

}  // namespace cuwhy::wording
