// https://docs.python.org/3/reference/expressions.html
#include "inspect/data/config/expression_parser.h"

#include <fmt/core.h>

#include <algorithm>

namespace cuwhy::data::config {
namespace {

constexpr int kNotPower = 3;
constexpr int kSignPower = 11;

// How tightly a binary operator binds, or 0 for any other token.
int power_of(const Token& token) {
  constexpr std::pair<std::string_view, int> kPowers[] = {
      {"or", 1}, {"and", 2}, {"in", 4}, {"not", 4}, {"is", 4}, {"<", 4},   {">", 4},  {"<=", 4},
      {">=", 4}, {"==", 4},  {"!=", 4}, {"|", 5},   {"^", 6},  {"&", 7},   {"<<", 8}, {">>", 8},
      {"+", 9},  {"-", 9},   {"*", 10}, {"/", 10},  {"%", 10}, {"//", 10}, {"@", 10}, {"**", 12},
  };
  if (token.kind != TokenKind::Word && token.kind != TokenKind::Sign) return 0;
  for (const auto& [sign, power] : kPowers) {
    if (sign == token.text) return power;
  }
  return 0;
}

[[noreturn]] void too_deep(const Place& place) {
  place.refuse(fmt::format("the config is nested over {} deep", kDeepest));
}

}  // namespace

ExpressionParser::Descent::Descent(ExpressionParser& parser) : depth_(parser.depth_) {
  if (++depth_ > 2 * kDeepest) too_deep(parser.peek().place);
}

bool ExpressionParser::sees(std::string_view text, size_t ahead) const {
  const Token& token = peek(ahead);
  return (token.kind == TokenKind::Word || token.kind == TokenKind::Sign) && token.text == text;
}

bool ExpressionParser::take(std::string_view text) {
  if (!sees(text)) return false;
  next();
  return true;
}

void ExpressionParser::expect(std::string_view text) {
  if (!take(text)) unexpected();
}

std::string ExpressionParser::word() {
  if (peek().kind != TokenKind::Word) unexpected();
  return next().text;
}

void ExpressionParser::unexpected() const {
  const Token& token = peek();
  if (token.kind >= TokenKind::LineEnd) token.place.refuse("the line ends too early");
  token.place.refuse(fmt::format("`{}` was not expected here", token.text.substr(0, 40)));
}

void ExpressionParser::add(Node& node, Node part) {
  node.height = std::max(node.height, part.height + 1);
  if (node.height > 2 * kDeepest) too_deep(node.place);
  node.parts.push_back(std::move(part));
}

Node ExpressionParser::expressions(int least_power) {
  const auto one = [&] { return least_power > 0 ? operation(least_power) : item(Form::List); };
  Node first = one();
  if (!sees(",")) return first;
  const Place place = first.place;
  Node tuple = make(Form::List, place, "tuple", std::move(first));
  while (take(",") && peek().kind < TokenKind::LineEnd && !sees("=") && !sees("in") && !sees(":") &&
         !sees(";"))
    add(tuple, one());
  return tuple;
}

Node ExpressionParser::expression() {
  const Descent descent(*this);
  const Place place = peek().place;
  if (take("lambda")) {
    while (!take(":")) {
      if (next().kind == TokenKind::End) unexpected();
    }
    expression();
    return make(Form::Opaque, place, "a lambda");
  }
  Node value = operation(1);
  if (!take("if")) return value;
  Node condition = operation(1);
  expect("else");
  return make(Form::Choice, place, "", std::move(value), std::move(condition), expression());
}

Node ExpressionParser::operation(int least_power) {
  const Descent descent(*this);
  const Place place = peek().place;
  Node left = operand();
  for (int last = 0, power = 0; (power = power_of(peek())) >= least_power; last = power) {
    std::string sign = next().text;
    if ((sign == "not" && sees("in")) || (sign == "is" && sees("not"))) sign += ' ' + next().text;
    Node right = operation(sign == "**" ? kSignPower : power + 1);
    const bool chained = power == kNotPower + 1 && last == power;
    left = chained ? make(Form::Opaque, place, "a chained comparison")
                   : make(Form::Binary, {place.file, place.line}, sign, std::move(left), std::move(right));
  }
  return left;
}

Node ExpressionParser::operand() {
  if (!sees("not") && !sees("-") && !sees("+") && !sees("~")) return with_suffixes(atom());
  const Token& sign = next();
  const Place place{sign.place.file, sign.place.line};
  return make(Form::Unary, place, sign.text, operation(sign.text == "not" ? kNotPower : kSignPower));
}

Node ExpressionParser::with_suffixes(Node node) {
  const Place place{node.place.file, node.place.line};
  while (true) {
    if (take(".")) {
      node = make(Form::Attribute, place, word(), std::move(node));
    } else if (take("[")) {
      node = make(Form::Subscript, place, "", std::move(node), index());
    } else if (take("(")) {
      node = make(Form::Call, place, "", std::move(node));
      Node arguments = display(Form::Call, place, ")");
      if (arguments.form == Form::Comprehension) {
        add(node, std::move(arguments));
      } else {
        for (Node& argument : arguments.parts) add(node, std::move(argument));
      }
    } else {
      return node;
    }
  }
}

Node ExpressionParser::index() {
  const Place place = peek().place;
  const auto bound = [&] { return sees(":") || sees("]") || sees(",") ? Node{} : expression(); };
  Node node = bound();
  if (take(":")) {
    node = make(Form::Slice, place, "", std::move(node), bound());
    add(node, take(":") ? bound() : Node{});
  }
  if (take(",")) {
    const Descent descent(*this);
    index();
    return make(Form::Opaque, place, "an index of several axes");
  }
  expect("]");
  return node;
}

Node ExpressionParser::atom() {
  const Token& token = peek();
  const Place line{token.place.file, token.place.line};
  if (token.kind == TokenKind::String || token.kind == TokenKind::Template) return strings();
  if (token.kind == TokenKind::Number) return make(Form::Number, token.place, next().text);
  if (token.kind == TokenKind::Word) return make(Form::Name, token.place, next().text);
  if (take("[")) return display(Form::List, line, "]");
  if (take("{")) return display(Form::Dict, line, "}");
  if (sees(".", 2) && take(".") && take(".") && take(".")) return make(Form::Opaque, line, "`...`");
  expect("(");
  return display(Form::List, line, ")");
}

Node ExpressionParser::strings() {
  Node pieces = make(Form::Template, peek().place, "");
  while (peek().kind == TokenKind::String || peek().kind == TokenKind::Template) {
    const Token& token = next();
    if (token.kind == TokenKind::Template) {
      add_template(pieces, token);
    } else {
      add(pieces, make(Form::String, token.place, token.text));
    }
  }
  if (pieces.parts.size() == 1 && pieces.parts[0].form == Form::String) return std::move(pieces.parts[0]);
  return pieces;
}

void ExpressionParser::add_template(Node& pieces, const Token& token) const {
  for (std::string_view rest = token.text; !rest.empty();) {
    const size_t brace = std::min(rest.find_first_of("{}"), rest.size());
    const bool doubled = brace + 1 < rest.size() && rest[brace + 1] == rest[brace];
    add(pieces, make(Form::String, token.place, std::string(rest.substr(0, brace + (doubled ? 1 : 0)))));
    rest.remove_prefix(std::min(brace + (doubled ? 2 : 1), rest.size()));
    if (doubled || rest.empty()) continue;
    const size_t end = rest.find_first_of("{}:!=");
    if (end == std::string_view::npos || rest[end] != '}')
      return add(pieces, make(Form::Opaque, token.place, "an f-string with a format"));
    add(pieces, ExpressionParser(tokenize(rest.substr(0, end), token.place), depth_ + 1).expressions());
    rest.remove_prefix(end + 1);
  }
}

// What stands between brackets, of which the first is taken.
Node ExpressionParser::display(Form form, const Place& place, std::string_view closer) {
  const bool is_tuple = form == Form::List && closer == ")";
  Node node = make(form, place, is_tuple ? "tuple" : "");
  while (!take(closer)) {
    Node part = item(form);
    const bool first = node.parts.empty();
    if (first && sees("for")) {
      node = comprehension(std::move(part));
      expect(closer);
      break;
    }
    if (first && is_tuple && take(closer)) return part;
    if (form == Form::Dict && part.form != Form::Pair && part.text != "**") node.form = Form::Set;
    add(node, std::move(part));
    if (!sees(closer)) expect(",");
  }
  return node;
}

Node ExpressionParser::item(Form container) {
  const Place place = peek().place;
  if (sees("*") || sees("**")) {
    const std::string stars = next().text;
    return make(Form::Spread, place, stars, expression());
  }
  if (container == Form::Call && peek().kind == TokenKind::Word && sees("=", 1)) {
    Node name = make(Form::String, place, word());
    next();
    return make(Form::Pair, place, "", std::move(name), expression());
  }
  Node value = expression();
  if (container != Form::Dict || !take(":")) return value;
  return make(Form::Pair, place, "", std::move(value), expression());
}

Node ExpressionParser::comprehension(Node item) {
  const Place place{item.place.file, item.place.line};
  Node node = make(Form::Comprehension, place, "", std::move(item));
  while (sees("for") || sees("if")) {
    if (node.parts.size() > kDeepest) too_deep(place);
    if (next().text == "if") {
      add(node, operation(1));
      continue;
    }
    Node target = expressions(kTargetPower);
    expect("in");
    add(node, make(Form::Pair, place, "", std::move(target), operation(1)));
  }
  return node;
}

}  // namespace cuwhy::data::config
