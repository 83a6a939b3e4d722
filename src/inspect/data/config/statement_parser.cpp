// https://docs.python.org/3/reference/compound_stmts.html
#include <algorithm>

#include "inspect/data/config/expression_parser.h"

namespace cuwhy::data::config {
namespace {

class StatementParser : ExpressionParser {
 public:
  using ExpressionParser::ExpressionParser;

  Node file() {
    Node block = lines(peek().place.column);
    if (peek().kind != TokenKind::End) peek().place.refuse("this line's indentation fits no block");
    return block;
  }

 private:
  bool at_column(int column) const { return peek().kind != TokenKind::End && peek().place.column == column; }

  Node lines(int column) {
    const Descent descent(*this);
    Node block = make(Form::Block, peek().place, "");
    while (at_column(column)) add(block, statement(column));
    return block;
  }

  // From the colon on.
  Node body(int column) {
    expect(":");
    if (peek().kind != TokenKind::LineEnd) return simple_statements();
    next();
    if (peek().place.column <= column) peek().place.refuse("an indented block must start here");
    return lines(peek().place.column);
  }

  void skip_line() {
    while (next().kind < TokenKind::LineEnd) {
    }
  }

  Node statement(int column) {
    const Place place{peek().place.file, peek().place.line};
    if (sees("@")) {
      skip_line();
      return {};
    }
    if (sees("def") || sees("class") || sees("async")) return definition(place, column);
    if (take("if")) return conditional(place, column);
    if (take("for")) return loop(place, column);
    if (sees("with") && sees("read_base", 1)) {
      next();
      expression();
      return make(Form::Bases, place, "", body(column));
    }
    for (const char* keyword : {"with", "while", "try", "except", "else", "finally"}) {
      if (sees(keyword)) return skipped(place, column);
    }
    return simple_statements();
  }

  Node definition(const Place& place, int column) {
    take("async");
    const char* what = next().text == "def" ? "a function" : "a class";
    Node node = make(Form::Function, place, what, make(Form::Name, place, word()));
    do {
      add_changed_names(node);
      skip_line();
    } while (peek().place.column > column);
    return node;
  }

  // A body is not parsed. A line of it may change the name that it starts with, as `model['x'] = 1` and
  // `names.append('x')` do, the names after `global`, and what it loops over.
  void add_changed_names(Node& function) {
    const auto add_name = [&](size_t at) {
      if (peek(at).kind == TokenKind::Word) add(function, make(Form::Name, peek(at).place, peek(at).text));
    };
    int brackets = 0;
    for (size_t at = 0, start = 0; peek(at).kind < TokenKind::LineEnd; ++at) {
      if (at == start && (sees("[", at + 1) || sees(".", at + 1))) add_name(at);
      if (at > start && (sees("global", start) || (sees("for", start) && sees("in", at - 1)))) add_name(at);
      if (sees("(", at) || sees("[", at) || sees("{", at)) ++brackets;
      if (sees(")", at) || sees("]", at) || sees("}", at)) --brackets;
      if (brackets == 0 && (sees(":", at) || sees(";", at) || sees("del", at))) start = at + 1;
    }
  }

  Node conditional(const Place& place, int column) {
    const Descent descent(*this);
    Node node = make(Form::If, place, "", expression());
    add(node, body(column));
    if (at_column(column) && take("elif")) {
      add(node, conditional(place, column));
    } else {
      add(node, at_column(column) && take("else") ? body(column) : Node{});
    }
    return node;
  }

  Node loop(const Place& place, int column) {
    Node node = make(Form::For, place, "", expressions(kTargetPower));
    expect("in");
    add(node, expressions());
    add(node, body(column));
    return node;
  }

  Node skipped(const Place& place, int column) {
    Node node = make(Form::Skipped, place, word());
    while (!sees(":")) {
      if (take("as")) {
        add(node, make(Form::Assign, place, "", expression(), Node{}));
      } else if (!take(",")) {
        add(node, expression());
      }
    }
    add(node, body(column));
    return node;
  }

  Node simple_statements() {
    Node block = make(Form::Block, peek().place, "");
    do {
      add(block, simple_statement());
    } while (take(";") && peek().kind != TokenKind::LineEnd);
    if (peek().kind != TokenKind::LineEnd) unexpected();
    next();
    return block;
  }

  Node simple_statement() {
    const Place place{peek().place.file, peek().place.line};
    if (sees("import") || sees("from")) return imports(place);
    if (take("del")) return make(Form::Delete, place, "", expressions());
    if (take("break") || take("continue")) return make(Form::Jump, place, "");
    if (sees("pass") || sees("assert") || sees("raise") || sees("global")) {
      while (peek().kind < TokenKind::LineEnd && !sees(";")) next();
      return {};
    }
    Node first = expressions();
    if (take(":")) expression();
    if (peek().kind == TokenKind::Sign && peek().text.size() > 1 && peek().text.ends_with('=')) {
      std::string sign = next().text;
      sign.pop_back();
      return make(Form::Update, place, sign, std::move(first), expressions());
    }
    if (!sees("=")) return first;
    Node assignment = make(Form::Assign, place, "", std::move(first));
    while (take("=")) add(assignment, expressions());
    return assignment;
  }

  std::string dotted_name() {
    std::string name;
    while (sees(".") ||
           ((name.empty() || name.ends_with('.')) && peek().kind == TokenKind::Word && !sees("import")))
      name += next().text;
    if (name.empty()) unexpected();
    return name;
  }

  Node imports(const Place& place) {
    Node node = make(Form::Import, place, take("from") ? dotted_name() : "");
    expect("import");
    const bool bracketed = take("(");
    do {
      Node name = make(Form::Name, place, take("*") ? "*" : dotted_name());
      add(node, make(Form::Pair, place, "", std::move(name),
                     take("as") ? make(Form::Name, place, word()) : Node{}));
    } while (take(",") && !sees(")"));
    if (bracketed) expect(")");
    return node;
  }
};

}  // namespace

Node parse_python(std::string_view source, const std::string* file) {
  return StatementParser(tokenize(source, {file, 1})).file();
}

}  // namespace cuwhy::data::config
