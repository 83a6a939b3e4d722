#include "virtual_gpu/ptx/scanner.h"

#include <algorithm>
#include <bit>
#include <charconv>

#include "virtual_gpu/ptx/parser.h"

namespace cuwhy::ptx {
namespace {

constexpr bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

constexpr auto kInName = [] {
  std::array<bool, 256> table{};
  for (int code = 0; code < 128; ++code) {
    table[code] = is_digit(static_cast<char>(code)) || ((code | 32) >= 'a' && (code | 32) <= 'z') ||
                  code == '_' || code == '$' || code == '%';
  }
  return table;
}();

constexpr bool in_name(char letter) { return kInName[static_cast<u8>(letter)]; }

constexpr auto kMattersToBraces = [] {
  std::array<bool, 256> table{};
  for (const char letter : {'{', '}', '/', '"'}) table[letter] = true;
  return table;
}();

}  // namespace

void Scanner::fail(std::string_view expected) const {
  constexpr size_t kShown = 60;
  std::string rest(text_.substr(std::min(at_, text_.size()), kShown));
  rest.resize(std::min(rest.size(), rest.find_first_of("\r\n")));
  std::replace_if(
      rest.begin(), rest.end(), [](char letter) { return letter < ' ' || letter > '~'; }, ' ');
  if (rest.empty()) throw error("the PTX ends where {} should follow", expected);
  throw error("the PTX has `{}` where {} should be", rest, expected);
}

void Scanner::count_item() {
  if (++items_ > most_items_)
    throw error("a part of the PTX has more than the limit of {} names and numbers", most_items_);
}

bool Scanner::skip_comment() {
  if (ahead() != '/') return false;
  if (ahead(1) == '/') {
    if (text_.substr(at_).starts_with("// begin inline asm")) in_inline_assembly_ = true;
    if (text_.substr(at_).starts_with("// end inline asm")) in_inline_assembly_ = false;
    skip_line();
  } else if (ahead(1) == '*') {
    const size_t end = text_.find("*/", at_ + 2);
    at_ = end == std::string_view::npos ? text_.size() : end + 2;
  } else {
    return false;
  }
  return true;
}

char Scanner::peek() {
  do {
    while (at_ < text_.size() && static_cast<u8>(text_[at_]) <= ' ') ++at_;
  } while (skip_comment());
  return ahead();
}

bool Scanner::at_end() { return peek() == '\0'; }

bool Scanner::at_number() { return is_digit(peek()); }

bool Scanner::accept(char punctuation) {
  if (peek() != punctuation) return false;
  ++at_;
  return true;
}

void Scanner::expect(char punctuation) {
  if (!accept(punctuation)) fail(fmt::format("`{}`", punctuation));
}

std::string_view Scanner::word() {
  count_item();
  const bool directive = peek() == '.';
  const size_t start = at_;
  if (directive) ++at_;
  while (true) {
    while (in_name(ahead())) ++at_;
    if (ahead() == ':' && ahead(1) == ':') {
      at_ += 2;
    } else if (ahead() == '.' && !directive) {
      ++at_;
    } else {
      break;
    }
  }
  if (at_ == start) fail("a name");
  return since(start);
}

bool Scanner::accept_word(std::string_view expected) {
  peek();
  if (!text_.substr(at_).starts_with(expected) || in_name(ahead(expected.size()))) return false;
  at_ += expected.size();
  return true;
}

Operand Scanner::number() {
  count_item();
  const bool negative = accept('-');
  if (!at_number()) fail("a number");
  Operand result{.kind = Operand::Kind::Integer};
  const char* end = text_.data() + text_.size();
  const char prefix = ahead() == '0' ? static_cast<char>(ahead(1) | 32) : '\0';
  int base = ahead() == '0' ? 8 : 10;
  if (prefix == 'x' || prefix == 'f' || prefix == 'd' || prefix == 'b') {
    at_ += 2;
    base = prefix == 'b' ? 2 : 16;
    if (prefix == 'f') result.kind = Operand::Kind::Single;
    if (prefix == 'd') result.kind = Operand::Kind::Double;
  }
  const char* start = text_.data() + at_;
  auto parsed = std::from_chars(start, end, result.bits, base);
  if (base == 8 || base == 10) {
    if (parsed.ptr != end && (*parsed.ptr == '.' || (*parsed.ptr | 32) == 'e')) {
      double value = 0;
      parsed = std::from_chars(start, end, value);
      result = {.kind = Operand::Kind::Double, .bits = std::bit_cast<u64>(value)};
    }
  }
  if (parsed.ec != std::errc{}) fail("a number of at most 64 bits");
  at_ += parsed.ptr - start;
  if (ahead() == 'U') ++at_;
  if (negative && result.kind == Operand::Kind::Integer) result.bits = -result.bits;
  if (negative && result.kind == Operand::Kind::Single) result.bits ^= u64{1} << 31;
  if (negative && result.kind == Operand::Kind::Double) result.bits ^= u64{1} << 63;
  return result;
}

u64 Scanner::integer() {
  const Operand value = number();
  if (value.kind != Operand::Kind::Integer) fail("an integer");
  return value.bits;
}

u32 Scanner::small_integer() {
  const u64 value = integer();
  if (value > ~0U) fail("a number of at most 32 bits");
  return static_cast<u32>(value);
}

u64 Scanner::constant_product() {
  u64 product = integer();
  while (accept('*')) product *= integer();
  return product;
}

// The "+ 8" or "+ -8" or "- 2*4" after a name.
u64 Scanner::constant_sum() {
  u64 sum = 0;
  while (accept('+') || peek() == '-') sum += constant_product();
  return sum;
}

std::string Scanner::quoted() {
  expect('"');
  std::string text;
  for (; ahead() != '"'; ++at_) {
    if (ahead() == '\\') {
      ++at_;
      // Bytes outside ASCII are written as three octal digits.
      u8 code = 0;
      if (at_ + 3 <= text_.size() &&
          std::from_chars(&text_[at_], &text_[at_] + 3, code, 8).ptr == &text_[at_] + 3) {
        text += static_cast<char>(code);
        at_ += 2;
        continue;
      }
    }
    if (at_ >= text_.size()) fail("a closing quote");
    text += text_[at_];
  }
  ++at_;
  return text;
}

Operand Scanner::list(char end, u32 depth) {
  if (depth >= kDeepestNesting) fail(fmt::format("at most {} levels of nesting", kDeepestNesting));
  count_item();
  Operand result{.kind = Operand::Kind::List};
  if (accept(end)) return result;
  do {
    result.items.push_back(operand(depth + 1));
  } while (accept(','));
  expect(end);
  return result;
}

Operand Scanner::operand(u32 depth) {
  if (accept('{')) return list('}', depth);
  if (accept('(')) return list(')', depth);
  if (accept('[')) {
    // Textures, surfaces and tensors have several parts here, and stay a list.
    Operand inside = list(']', depth);
    if (inside.items.size() != 1 || inside.items[0].kind > Operand::Kind::Integer) return inside;
    return {.kind = Operand::Kind::Address, .name = inside.items[0].name, .bits = inside.items[0].bits};
  }
  if (at_number() || peek() == '-') {
    Operand result = number();
    if (result.kind != Operand::Kind::Integer) return result;
    if (accept('*')) result.bits *= constant_product();
    result.bits += constant_sum();
    return result;
  }
  Operand result{.negated = accept('!'), .name = word()};
  if (accept('|')) return {.kind = Operand::Kind::Pair, .items = {result, {.name = word()}}};
  result.bits = constant_sum();
  return result;
}

void Scanner::skip_line() { at_ = std::min(text_.find('\n', at_), text_.size()); }

std::string_view Scanner::until(char end) {
  const size_t start = at_;
  at_ = std::min(text_.find(end, at_), text_.size());
  const std::string_view before = since(start);
  expect(end);
  return before;
}

void Scanner::skip_braces() {
  for (u32 depth = 1; depth > 0;) {
    while (at_ < text_.size() && !kMattersToBraces[static_cast<u8>(text_[at_])]) ++at_;
    if (at_ == text_.size()) fail("`}`");
    if (ahead() == '"') {
      quoted();
    } else if (!skip_comment()) {
      if (ahead() == '{') ++depth;
      if (ahead() == '}') --depth;
      ++at_;
    }
  }
}

}  // namespace cuwhy::ptx
