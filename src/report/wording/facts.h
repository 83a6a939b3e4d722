// The Python layer writes no sentence. Where one belongs it puts a fact: {"fact": "labels.outside",
// "count": 19}. A value is a string, a number, a list of numbers or another fact.
#pragma once

#include "core/finding/json.h"

namespace cuwhy::wording {

// Puts a string in the place of each fact, at any depth. Throws if one is unknown, or lacks a value.
void word_facts(Json& json);
Result<std::string> word_json(std::string_view text);

// As a phrase shows it: a list of numbers is "[2, 3]".
std::string value_text(const Json& value);

}  // namespace cuwhy::wording
