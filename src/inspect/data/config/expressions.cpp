#include "inspect/data/config/expressions.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

namespace cuwhy::data::config {
namespace {

bool is_undecided(const Value* value) {
  return value->is(Kind::Unknown) || value->is(Kind::Imported) || value->unknown_fields != nullptr;
}

}  // namespace

void Expressions::forget(Value* value, const Value& reason) {
  if (value->is_container()) *value = reason;
}

// An operand that is unknown tells best why the result is.
Value* Expressions::or_unknown(Value* result, const std::vector<Value*>& operands, std::string_view what,
                               const Place& place) {
  if (result != nullptr) return result;
  for (Value* operand : operands) {
    if (operand->is(Kind::Unknown)) return operand;
    if (operand->unknown_fields != nullptr) return operand->unknown_fields;
    if (operand->is(Kind::Imported)) return store_.unknown(fmt::format("`{}`", operand->text), place);
  }
  return store_.unknown(std::string(what), place);
}

Value* Expressions::evaluate(const Node& node) {
  store_.spend(static_cast<double>(1 + node.text.size()), node.place);
  switch (node.form) {
    case Form::Empty:
      return store_.make(Kind::None, node.place);
    case Form::Number:
      return number(node);
    case Form::String:
      return store_.text(node.text, node.place);
    case Form::Template:
      return joined(node);
    case Form::Name:
      return name(node);
    case Form::Set:
      // `{{_base_.x}}`
      if (node.parts.size() == 1 && node.parts[0].form == Form::Set && node.parts[0].parts.size() == 1)
        return store_.deep_copy(evaluate(node.parts[0].parts[0]));
      return list(node);
    case Form::List:
      return list(node);
    case Form::Dict:
      return dict(node);
    case Form::Attribute:
    case Form::Subscript:
      return member(node);
    case Form::Unary:
    case Form::Binary:
    case Form::Choice:
      return operation(node);
    case Form::Call:
      return call(node);
    case Form::Comprehension:
      return comprehension(node);
    default:
      return store_.unknown(node.form == Form::Opaque ? node.text : "this expression", node.place);
  }
}

Value* Expressions::number(const Node& node) {
  const std::string_view text = node.text;
  const bool hexadecimal = text.starts_with("0x");
  double value = 0;
  const auto [end, failure] =
      std::from_chars(text.begin() + (hexadecimal ? 2 : 0), text.end(), value,
                      hexadecimal ? std::chars_format::hex : std::chars_format::general);
  const bool whole = hexadecimal || text.find_first_of(".e") == std::string_view::npos;
  if (failure != std::errc{} || end != text.end() || (whole && value > 0x1p53))
    return store_.unknown(fmt::format("the number {}", text), node.place);
  return store_.make(whole ? Kind::Integer : Kind::Float, node.place, value);
}

Value* Expressions::name(const Node& node) {
  if (node.text == "None") return store_.make(Kind::None, node.place);
  if (node.text == "True" || node.text == "False")
    return store_.make(Kind::Bool, node.place, node.text == "True");
  if (node.text == "_base_" && base_ != nullptr) return base_;
  // NOLINTNEXTLINE(modernize-loop-convert): clang 14 cannot compile the views of libstdc++.
  for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
    if (Value* value = (*scope)->find(node.text)) return value;
  }
  if (scopes_[0]->unknown_fields != nullptr) return scopes_[0]->unknown_fields;
  return store_.unknown(fmt::format("the undefined name `{}`", node.text), node.place);
}

Value* Expressions::joined(const Node& node) {
  std::string text;
  for (const Node& piece : node.parts) {
    Value* value = evaluate(piece);
    if (!is_plain(value)) return or_unknown(nullptr, {value}, "an f-string", node.place);
    store_.spend(static_cast<double>(value->text.size()), node.place);
    text += value->spelled();
  }
  return store_.text(std::move(text), node.place);
}

// Gives the list, or an Unknown if its length is.
Value* Expressions::add_item(Value* list, const Node& item) {
  Value* value = evaluate(item.form == Form::Spread ? item.parts[0] : item);
  if (item.form != Form::Spread) {
    list->items.push_back(value);
    return list;
  }
  const bool added = Operations(store_, item.place).method(list, "extend", {{value}}) != nullptr;
  return or_unknown(added ? list : nullptr, {value}, "`*`", item.place);
}

Value* Expressions::list(const Node& node) {
  Value* result = store_.make(Kind::List, node.place);
  result->is_tuple = node.text == "tuple";
  for (const Node& item : node.parts) {
    if (Value* outcome = add_item(result, item); outcome != result) return outcome;
  }
  return result;
}

void Expressions::add_field(Value* dict, const Node& field) {
  Operations operations(store_, field.place);
  Value* first = evaluate(field.parts[0]);
  if (field.form == Form::Pair && is_plain(first)) {
    store_.spend(static_cast<double>(first->text.size()), field.place);
    dict->set(first, evaluate(field.parts[1]));
  } else if (field.form == Form::Pair || !operations.update(dict, first)) {
    operations.update(dict, or_unknown(nullptr, {first}, "a key of this dict", field.place));
  }
}

Value* Expressions::dict(const Node& node) {
  Value* result = store_.make(Kind::Dict, node.place);
  for (const Node& field : node.parts) add_field(result, field);
  return result;
}

Value* Expressions::key_of(const Node& node) {
  return node.form == Form::Attribute ? store_.text(node.text, node.place) : evaluate(node.parts[1]);
}

Value* Expressions::member(const Node& node) {
  Operations operations(store_, node.place);
  Value* object = evaluate(node.parts[0]);
  if (node.form == Form::Attribute && object->is(Kind::Imported))
    return store_.text(object->text + '.' + node.text, node.place, Kind::Imported);
  if (node.form == Form::Subscript && node.parts[1].form == Form::Slice) {
    std::vector<Value*> operands = {object};
    for (const Node& bound : node.parts[1].parts) operands.push_back(evaluate(bound));
    return or_unknown(operations.slice(*object, *operands[1], *operands[2], *operands[3]), operands,
                      "a slice", node.place);
  }
  Value* key = key_of(node);
  if (Value* element = operations.element(object, *key)) return element;
  return or_unknown(nullptr, {object, key}, fmt::format("the missing item `{}`", key->spelled()), node.place);
}

Value* Expressions::combine(const std::string& sign, Value* left, Value* right, const Place& place) {
  const bool known = left->kind < Kind::Imported && right->kind < Kind::Imported;
  return or_unknown(known ? Operations(store_, place).binary(sign, left, right) : nullptr, {left, right},
                    fmt::format("the operator `{}`", sign), place);
}

Value* Expressions::operation(const Node& node) {
  Value* first = evaluate(node.parts[node.form == Form::Choice ? 1 : 0]);
  const bool logical = node.text == "and" || node.text == "or";
  if (node.form == Form::Binary && !logical)
    return combine(node.text, first, evaluate(node.parts[1]), node.place);
  if (is_undecided(first)) return or_unknown(nullptr, {first}, "", node.place);
  if (node.form == Form::Choice) return evaluate(node.parts[first->truth() ? 0 : 2]);
  if (logical) return first->truth() == (node.text == "or") ? first : evaluate(node.parts[1]);
  return or_unknown(Operations(store_, node.place).unary(node.text, *first), {},
                    fmt::format("the operator `{}`", node.text), node.place);
}

Value* Expressions::call(const Node& node) {
  const Node& callee = node.parts[0];
  Value* object = callee.form == Form::Attribute ? evaluate(callee.parts[0]) : nullptr;
  Value* positional = store_.make(Kind::List, node.place);
  Value* keywords = store_.make(Kind::Dict, node.place);
  for (size_t index = 1; index < node.parts.size(); ++index) {
    const Node& argument = node.parts[index];
    if (argument.form == Form::Pair || (argument.form == Form::Spread && argument.text == "**")) {
      // A keyword cannot be given twice, so an unknown `**` leaves the others as they are.
      Value* given = store_.make(Kind::Dict, node.place);
      add_field(given, argument);
      if (given->unknown_fields != nullptr) keywords->unknown_fields = given->unknown_fields;
      for (Value* key : given->items) keywords->set(key, given->find(key->spelled()));
    } else if (Value* outcome = add_item(positional, argument); outcome != positional) {
      return outcome;
    }
  }

  Operations operations(store_, node.place);
  const Arguments arguments{positional->items, keywords};
  std::string function = callee.text;
  Value* result = nullptr;
  if (object != nullptr && !object->is(Kind::Imported)) {
    // `update` of MMEngine's ConfigDict, which is what `_base_` holds, merges.
    result =
        operations.method(object, function == "update" && object->from_base ? "merge" : function, arguments);
  } else if (object != nullptr) {
    function = object->text + '.' + function;
    result = operations.function(function, arguments);
  } else if (callee.form == Form::Name) {
    const Value* defined = scopes_[0]->find(function);
    if (defined != nullptr && defined->is(Kind::Imported)) function = defined->text;
    if (defined == nullptr || defined->is(Kind::Imported)) result = operations.function(function, arguments);
  }
  if (result != nullptr) return result;
  if (object != nullptr && object->is(Kind::Unknown)) return object;

  const auto unknown = std::ranges::find(positional->items, Kind::Unknown, &Value::kind);
  Value* reason = unknown != positional->items.end()
                      ? *unknown
                      : store_.unknown(fmt::format("a call of `{}`", function), node.place);
  if (object != nullptr) forget(object, *reason);
  forget_effects_of(callee, reason);
  // Python's own functions leave their arguments alone.
  if (object == nullptr && scopes_[0]->find(callee.text) == nullptr && function != "setattr") return reason;
  for (Value* argument : positional->items) forget(argument, *reason);
  for (const auto& field : keywords->fields) forget(field.second, *reason);
  return reason;
}

void Expressions::define(const Node& function) {
  store_.spend(static_cast<double>(function.parts.size()), function.place);
  assign(function.parts[0], store_.unknown(function.text, function.place));
  functions_.insert(function.parts[0].text);
  for (size_t index = 1; index < function.parts.size(); ++index) changed_.insert(&function.parts[index]);
}

void Expressions::forget_effects_of(const Node& callee, Value* reason) {
  if (callee.form != Form::Name) return;
  if (callee.text == "exec" || callee.text == "globals")
    Operations(store_, callee.place).update(scopes_[0], reason);
  if (!functions_.contains(callee.text)) return;
  // One function may call another, so all of them count.
  for (const Node* name : changed_) {
    store_.spend(static_cast<double>(name->text.size()), name->place);
    Value* value = scopes_[0]->find(name->text);
    if (value == nullptr || value->is(Kind::Imported)) continue;
    forget(value, *reason);
    scopes_[0]->set(store_.text(name->text, name->place), reason);
  }
}

// Gives `result`, or an Unknown.
Value* Expressions::run_clauses(const Node& node, size_t clause, Value* result) {
  if (clause == node.parts.size()) {
    if (result->is(Kind::List)) return add_item(result, node.parts[0]);
    if (result->is(Kind::Dict)) add_field(result, node.parts[0]);
    return result;
  }
  const Node& part = node.parts[clause];
  Value* value = evaluate(part.form == Form::Pair ? part.parts[1] : part);
  if (is_undecided(value) || (part.form == Form::Pair && !value->is_container()))
    return or_unknown(nullptr, {value}, "this loop", node.place);
  if (part.form != Form::Pair) return value->truth() ? run_clauses(node, clause + 1, result) : result;
  for (Value* item : store_.shallow_copy(value)->items) {
    assign(part.parts[0], item);
    if (Value* outcome = run_clauses(node, clause + 1, result); outcome != result) return outcome;
  }
  return result;
}

Value* Expressions::comprehension(const Node& node) {
  if (scopes_.size() > 8) return store_.unknown("loops nested this deep", node.place);
  scopes_.push_back(store_.make(Kind::Dict, node.place));
  const Kind kind = node.parts[0].form == Form::Pair ? Kind::Dict : Kind::List;
  Value* result = run_clauses(node, 1, store_.make(kind, node.place));
  scopes_.pop_back();
  return result;
}

void Expressions::assign(const Node& target, Value* value) {
  if (target.form == Form::Name) return scopes_.back()->set(store_.text(target.text, target.place), value);
  if (target.form == Form::Spread) return assign(target.parts[0], value);
  if (target.form == Form::List) {
    const bool fits = value->is(Kind::List) && value->items.size() == target.parts.size() &&
                      std::ranges::count(target.parts, Form::Spread, &Node::form) == 0;
    const std::vector<Value*> items = store_.shallow_copy(value)->items;
    for (size_t index = 0; index < target.parts.size(); ++index)
      assign(target.parts[index],
             or_unknown(fits ? items[index] : nullptr, {value}, "unpacking", target.place));
    return;
  }
  if (target.form != Form::Attribute && target.form != Form::Subscript)
    target.place.refuse("this cannot be assigned to");
  Value* object = evaluate(target.parts[0]);
  Value* key = key_of(target);
  store_.spend(static_cast<double>(key->text.size()), target.place);
  if (object->is(Kind::Dict) && is_plain(key)) return object->set(key, value);
  if (const auto position = position_of(*key, object->items.size()); position && object->is(Kind::List)) {
    object->items[*position] = value;
  } else {
    forget(object, *or_unknown(nullptr, {key}, "this assignment", target.place));
  }
}

void Expressions::remove(const Node& target) {
  if (target.form == Form::Name) {
    store_.spend(static_cast<double>(scopes_[0]->items.size()), target.place);
    scopes_[0]->erase(target.text);
  } else if (target.form == Form::Attribute || target.form == Form::Subscript) {
    Value* object = evaluate(target.parts[0]);
    if (Operations(store_, target.place).method(object, "pop", {{key_of(target)}}) == nullptr)
      forget(object, *store_.unknown("this `del`", target.place));
  } else {
    for (const Node& part : target.parts) remove(part);
  }
}

}  // namespace cuwhy::data::config
