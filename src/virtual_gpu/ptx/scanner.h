// The pieces that every part of the PTX grammar is made of.
#pragma once

#include "core/support/result.h"
#include "virtual_gpu/ptx/syntax.h"

namespace cuwhy::ptx {

// Methods throw Error where the text does not fit; the functions of parser.h return it.
class Scanner {
 public:
  // Each name, number and list takes memory, so their count has a limit.
  explicit Scanner(std::string_view text, u32 most_items = 1 << 24) : text_(text), most_items_(most_items) {}

  // The next character after blanks and comments; '\0' at the end.
  char peek();
  bool accept(char punctuation);
  void expect(char punctuation);
  bool at_end();
  bool at_number();

  // A name, an mnemonic with its modifiers, or one directive with its dot.
  std::string_view word();
  bool accept_word(std::string_view expected);
  u64 integer();
  u32 small_integer();
  std::string quoted();
  Operand operand(u32 depth = 0);

  // Reads the attributes and the first name of a declaration whose state space has been read.
  Variable declaration(StateSpace space);
  // Reads a whole declaration statement: `.b32 a, b[4];`.
  void declarations(StateSpace space, std::vector<Variable>& into);

  void skip_line();
  // Moves past the next `end`, and returns what came before it.
  std::string_view until(char end);
  // Moves past the brace that closes the one just read.
  void skip_braces();

  // By the comments that LLVM puts around it.
  bool in_inline_assembly() const { return in_inline_assembly_; }
  size_t offset() const { return at_; }
  std::string_view since(size_t start) const { return text_.substr(start, at_ - start); }
  [[noreturn]] void fail(std::string_view expected) const;

 private:
  char ahead(size_t distance = 0) const {
    return at_ + distance < text_.size() ? text_[at_ + distance] : '\0';
  }
  void count_item();
  bool skip_comment();
  Operand number();
  u64 constant_sum();
  u64 constant_product();
  Operand list(char end, u32 depth);
  u64 attributes(Variable& variable);
  void declarator(Variable& variable, u64 element_size);

  std::string_view text_;
  size_t at_ = 0;
  bool in_inline_assembly_ = false;
  u32 items_ = 0;
  u32 most_items_;
};

std::optional<StateSpace> state_space_named(std::string_view directive);

}  // namespace cuwhy::ptx
