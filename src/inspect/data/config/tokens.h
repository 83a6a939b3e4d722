#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "inspect/data/config/value.h"

namespace cuwhy::data::config {

enum class TokenKind : u8 { Word, Number, String, Template, Sign, LineEnd, End };

struct Token {
  TokenKind kind;
  std::string text;  // Of a string, its content with the escapes undone.
  Place place;
};

// Python source, which starts at `start`. The last two tokens are a LineEnd and the End.
std::vector<Token> tokenize(std::string_view source, const Place& start);

}  // namespace cuwhy::data::config
