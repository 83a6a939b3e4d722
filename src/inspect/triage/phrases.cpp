#include "inspect/triage/phrases.h"

#include <algorithm>
#include <queue>
#include <utility>

namespace cuwhy::triage {
namespace {

constexpr std::string_view kLetters = " 0123456789abcdefghijklmnopqrstuvwxyz";

constexpr std::array<u8, 256> kColumnOf = [] {
  std::array<u8, 256> columns{};
  for (size_t column = 1; column < kLetters.size(); ++column) {
    const char letter = kLetters[column];
    columns[letter] = column;
    if (letter >= 'a') columns[letter - 'a' + 'A'] = column;
  }
  return columns;
}();

u32 column_of(char byte) { return kColumnOf[static_cast<u8>(byte)]; }

}  // namespace

bool is_letter(char byte) { return column_of(byte) != 0; }

std::string letters_of(std::string_view text) {
  std::string letters;
  for (const char byte : text) {
    if (is_letter(byte)) letters += kLetters[column_of(byte)];
  }
  return letters;
}

bool has_shape_of(std::string_view text, std::string_view phrase) {
  const size_t spaces = std::ranges::count(phrase, ' ');
  if (spaces == 0) {
    // Wrapping and escaping put these into a word.
    const auto is_own = [](char byte) { return byte != '\n' && byte != '\r' && byte != '\\'; };
    return text.find(' ') == text.npos &&
           std::cmp_less_equal(std::ranges::count_if(text, is_own), phrase.size());
  }
  // The end of a line of code, such as `x.cuda()`, does not begin a phrase.
  if (text.find(')') != text.npos && phrase.find(')') == phrase.npos) return false;
  size_t gaps = 0;
  bool has_space = false;
  for (size_t index = 1; index < text.size(); ++index) {
    gaps += is_letter(text[index - 1]) && !is_letter(text[index]) ? 1 : 0;
    has_space |= static_cast<u8>(text[index]) <= ' ' || text[index] == '\xa0' || text[index] == '\\';
  }
  // Markdown swallows some spaces.
  return has_space && gaps >= std::min<size_t>(spaces, 2);
}

PhraseFinder::PhraseFinder(const std::vector<std::string>& phrases) : next_(kColumns), endings_(1) {
  for (u32 index = 0; index < phrases.size(); ++index) {
    State state = 0;
    for (const char letter : letters_of(phrases[index])) {
      const size_t cell = state + column_of(letter);
      if (next_[cell] == 0) {
        next_[cell] = next_.size();
        next_.resize(next_.size() + kColumns);
        endings_.emplace_back();
      }
      state = next_[cell];
    }
    endings_[row_of(state)].push_back(index);
  }

  // Breadth first, so that a state's longest proper suffix is complete before the state itself.
  struct Visit {
    State state;
    State suffix;
  };
  std::queue<Visit> visits;
  for (visits.push({0, 0}); !visits.empty(); visits.pop()) {
    const auto [state, suffix] = visits.front();
    next_[state] = state;
    for (u32 column = 1; column < kColumns; ++column) {
      State& cell = next_[state + column];
      const State fallback = state == 0 ? 0 : next_[suffix + column];
      if (cell == 0) {
        cell = fallback;
        continue;
      }
      visits.push({cell, fallback & ~kHit});
      std::vector<u32>& endings = endings_[row_of(cell)];
      endings.insert(endings.end(), found(fallback).begin(), found(fallback).end());
      if (!endings.empty()) cell |= kHit;
    }
  }
}

size_t PhraseFinder::advance(State& state, const char* text, size_t position, size_t end) const {
  const State* const next = next_.data();
  State current = state & ~kHit;
  while (position < end && !is_hit(current)) current = next[current + column_of(text[position++])];
  state = current;
  return position;
}

}  // namespace cuwhy::triage
