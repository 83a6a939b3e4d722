// The words for each fact that the Python layer hands over.
#pragma once

#include <span>
#include <string_view>

namespace cuwhy::wording {

// `{name}` stands for the fact's value of that name. Where its `count` is 1, a phrase whose id ends in ".one"
// is preferred.
struct Phrase {
  std::string_view id;
  std::string_view text;
};

std::span<const Phrase> rule_phrases();
std::span<const Phrase> advice_phrases();
std::span<const Phrase> origin_phrases();
std::span<const Phrase> coverage_phrases();

}  // namespace cuwhy::wording
