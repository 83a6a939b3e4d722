// https://docs.python.org/3/reference/lexical_analysis.html
#include "inspect/data/config/tokens.h"

#include <fmt/core.h>

#include <cctype>
#include <charconv>

#include "core/support/strings.h"
#include "report/unicode.h"

namespace cuwhy::data::config {
namespace {

constexpr size_t kMostTokens = 1'000'000;
constexpr auto kMissing = std::string_view::npos;

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

bool is_word_letter(char letter) {
  const auto byte = static_cast<unsigned char>(letter);
  return std::isalnum(byte) != 0 || letter == '_' || byte >= 0x80;
}

class Scanner {
 public:
  Scanner(std::string_view source, const Place& start) : source_(source), place_(start) {}

  std::vector<Token> scan() {
    while (at_ < source_.size()) {
      place_.column = column();
      scan_one();
      if (tokens_.size() > kMostTokens)
        place_.refuse("the config is too large: it has over a million tokens");
    }
    if (!open_.empty()) open_.back().refuse("this bracket is never closed");
    end_line();
    tokens_.push_back({TokenKind::End, "", {place_.file, place_.line}});
    return std::move(tokens_);
  }

 private:
  char peek(size_t ahead = 0) const { return at_ + ahead < source_.size() ? source_[at_ + ahead] : '\0'; }
  int column() const { return static_cast<int>(at_ - line_start_) + 1; }

  void add(TokenKind kind, std::string text, Place place) {
    place.end_column = place.line == place_.line ? column() : 0;
    tokens_.push_back({kind, std::move(text), place});
  }

  void end_line() {
    if (!tokens_.empty() && tokens_.back().kind != TokenKind::LineEnd) add(TokenKind::LineEnd, "", place_);
  }

  bool take_newline() {
    if (peek() != '\n' && peek() != '\r') return false;
    at_ += peek() == '\r' && peek(1) == '\n' ? 2 : 1;
    line_start_ = at_;
    ++place_.line;
    return true;
  }

  void scan_one() {
    const char letter = peek();
    if (letter == ' ' || letter == '\t' || letter == '\f') {
      ++at_;
    } else if (letter == '#') {
      at_ = std::min(source_.find_first_of("\r\n", at_), source_.size());
    } else if (letter == '\n' || letter == '\r') {
      if (open_.empty()) end_line();
      take_newline();
    } else if (letter == '\\') {
      ++at_;
      if (!take_newline()) place_.refuse("a backslash must end its line");
    } else if (is_digit(letter) || (letter == '.' && is_digit(peek(1)))) {
      scan_number();
    } else if (is_word_letter(letter) || letter == '"' || letter == '\'') {
      scan_word_or_string();
    } else {
      scan_sign();
    }
  }

  void scan_number() {
    std::string text;
    const auto after_exponent = [&] { return !text.starts_with("0x") && text.ends_with('e'); };
    for (; is_word_letter(peek()) || peek() == '.' || ((peek() == '-' || peek() == '+') && after_exponent());
         ++at_) {
      if (peek() != '_') text += lower_case(source_.substr(at_, 1));
    }
    add(TokenKind::Number, std::move(text), place_);
  }

  void scan_word_or_string() {
    std::string word;
    for (; is_word_letter(peek()); ++at_) word += peek();
    const bool is_prefix = word.size() <= 2 && word.find_first_not_of("rRbBuUfF") == kMissing;
    if (!is_prefix || (peek() != '"' && peek() != '\'')) return add(TokenKind::Word, std::move(word), place_);

    const Place start = place_;
    const std::string quote(peek(1) == peek() && peek(2) == peek() ? 3 : 1, peek());
    const bool raw = word.find_first_of("rR") != kMissing;
    std::string text;
    for (at_ += quote.size(); !source_.substr(at_).starts_with(quote);) {
      const bool newline = take_newline();
      if (at_ >= source_.size() || (newline && quote.size() == 1))
        start.refuse("this string is never closed");
      if (newline) {
        text += '\n';
      } else if (source_[at_++] == '\\') {
        text += scan_escape(raw);
      } else {
        text += source_[at_ - 1];
      }
    }
    at_ += quote.size();
    add(word.find_first_of("fF") != kMissing ? TokenKind::Template : TokenKind::String, std::move(text),
        start);
  }

  std::string scan_escape(bool raw) {
    if (take_newline() || at_ >= source_.size()) return raw ? "\\\n" : "";
    const char letter = source_[at_++];
    if (raw) return {'\\', letter};
    if (const size_t known = std::string_view("\\'\"abfnrtv").find(letter); known != kMissing)
      return {"\\'\"\a\b\f\n\r\t\v"[known]};
    const bool octal = letter >= '0' && letter <= '7';
    const size_t size = octal ? 3 : (letter == 'x' ? 2 : (letter == 'u' ? 4 : (letter == 'U' ? 8 : 0)));
    const std::string_view digits = source_.substr(octal ? at_ - 1 : at_, size);
    u32 code = 0;
    const char* end = std::from_chars(digits.begin(), digits.end(), code, octal ? 8 : 16).ptr;
    if (size == 0 || (!octal && end != digits.end())) return {'\\', letter};
    at_ = end - source_.begin();
    return report::encode(code);
  }

  void scan_sign() {
    const char letter = peek();
    if (std::string_view("()[]{},:;.=+-*/%<>!&|^~@").find(letter) == kMissing)
      place_.refuse(fmt::format("`{}` is not Python", letter));
    size_t size = std::string_view("*/<>").find(letter) != kMissing && peek(1) == letter ? 2 : 1;
    if (std::string_view("=+-*/%<>!&|^@").find(letter) != kMissing && peek(size) == '=') ++size;
    if (letter == '(' || letter == '[' || letter == '{') open_.push_back(place_);
    if (letter == ')' || letter == ']' || letter == '}') {
      if (open_.empty()) place_.refuse(fmt::format("`{}` closes no bracket", letter));
      open_.pop_back();
    }
    at_ += size;
    add(TokenKind::Sign, std::string(source_.substr(at_ - size, size)), place_);
  }

  std::string_view source_;
  Place place_;
  size_t at_ = 0;
  size_t line_start_ = 0;
  std::vector<Place> open_;
  std::vector<Token> tokens_;
};

}  // namespace

std::vector<Token> tokenize(std::string_view source, const Place& start) {
  return Scanner(source, start).scan();
}

}  // namespace cuwhy::data::config
