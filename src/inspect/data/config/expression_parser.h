#pragma once

#include <utility>

#include "inspect/data/config/syntax.h"
#include "inspect/data/config/tokens.h"

namespace cuwhy::data::config {

class ExpressionParser {
 public:
  explicit ExpressionParser(std::vector<Token> tokens, int depth = 0)
      : tokens_(std::move(tokens)), depth_(depth) {}

  // With commas between them, a List.
  Node expressions(int least_power = 0);

 protected:
  // Binds tighter than `in`, so that it suits the target of a `for`.
  static constexpr int kTargetPower = 5;

  // Refuses what is nested too deep while it lives.
  class Descent {
   public:
    explicit Descent(ExpressionParser& parser);
    ~Descent() { --depth_; }

   private:
    int& depth_;
  };

  const Token& peek(size_t ahead = 0) const { return tokens_[std::min(at_ + ahead, tokens_.size() - 1)]; }
  const Token& next() { return tokens_[std::min(at_++, tokens_.size() - 1)]; }
  bool sees(std::string_view text, size_t ahead = 0) const;
  bool take(std::string_view text);
  void expect(std::string_view text);
  std::string word();
  [[noreturn]] void unexpected() const;

  static void add(Node& node, Node part);

  template <class... Parts>
  static Node make(Form form, const Place& place, std::string text, Parts... parts) {
    Node node{form, place, std::move(text)};
    (add(node, std::move(parts)), ...);
    return node;
  }

  Node expression();

 private:
  Node operation(int least_power);
  Node operand();
  Node with_suffixes(Node node);
  Node atom();
  Node strings();
  void add_template(Node& pieces, const Token& token) const;
  Node display(Form form, const Place& place, std::string_view closer);
  Node item(Form container);
  Node comprehension(Node item);
  Node index();

  std::vector<Token> tokens_;
  size_t at_ = 0;
  int depth_;
};

}  // namespace cuwhy::data::config
