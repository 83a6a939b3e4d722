// The syntax of a Python config.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "inspect/data/config/value.h"

namespace cuwhy::data::config {

// Beside each form, its `text` and then its `parts`.
enum class Form : u8 {
  Empty,
  Number,         // digits
  String,         // content
  Template,       // ; the pieces of an f-string
  Name,           // name
  List,           // "tuple" if it is one; items
  Set,            // ; items
  Dict,           // ; Pairs and Spreads
  Pair,           // ; key, value. Also a keyword argument.
  Spread,         // * or **; operand
  Call,           // ; function, arguments
  Attribute,      // name; object
  Subscript,      // ; object, index
  Slice,          // ; start, stop, step
  Unary,          // sign; operand
  Binary,         // sign; left, right
  Choice,         // ; if true, condition, if false
  Comprehension,  // ; item or Pair, then a Pair (target, source) for each `for` and a condition for each `if`
  Opaque,         // what it is, for one that is not evaluated
  // Statements:
  Block,     // ; statements
  Assign,    // ; targets, value
  Update,    // sign; target, operand
  Delete,    // ; targets
  Import,    // module, or empty; a Pair (name, alias or Empty) for each name
  If,        // ; condition, Block, Block
  For,       // ; target, source, Block
  Function,  // a function or a class; its Name, then a Name for each that its body may change
  Bases,     // ; the Block of `with read_base():`
  Jump,      // break or continue
  Skipped,   // keyword; the statements of a block that is not evaluated
};

struct Node {
  Form form = Form::Empty;
  Place place;
  std::string text;
  std::vector<Node> parts;
  int height = 1;
};

// A Block. Throws a Refusal.
Node parse_python(std::string_view source, const std::string* file);

}  // namespace cuwhy::data::config
