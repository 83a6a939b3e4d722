// Cutting and changing text. Letter case is ASCII's.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cuwhy {

std::string lower_case(std::string_view text);

// Without the spaces and tabs at its ends.
std::string_view trimmed(std::string_view text);

// At any of the separators. Empty pieces are kept; an empty text has none.
std::vector<std::string> split(std::string_view text, std::string_view separators);

// `from` must not be empty. What was put in is not searched again.
void replace_all(std::string& text, std::string_view from, std::string_view to);

}  // namespace cuwhy
