#include "inspect/data/config/statements.h"

#include <fmt/core.h>

#include <algorithm>

#include "inspect/data/config/expressions.h"

namespace cuwhy::data::config {
namespace {

bool has_jump(const Node& node) {
  return node.form == Form::Jump || std::ranges::any_of(node.parts, has_jump);
}

class Statements {
 public:
  Statements(Store& store, Value* variables, Value* base, const ImportBase& import_base)
      : store_(store),
        variables_(variables),
        expressions_(store, variables, base),
        import_base_(import_base) {}

  void run(const Node& node) {
    switch (node.form) {
      case Form::Block:
        for (const Node& statement : node.parts) run(statement);
        break;
      case Form::Assign:
        assign_all(node, expressions_.evaluate(node.parts.back()));
        break;
      case Form::Update:
        update(node);
        break;
      case Form::Delete:
        expressions_.remove(node.parts[0]);
        break;
      case Form::Function:
        expressions_.define(node);
        break;
      case Form::Import:
        import(node);
        break;
      case Form::If:
      case Form::For:
        branch(node);
        break;
      case Form::Bases:
        in_bases_ = true;
        run(node.parts[0]);
        in_bases_ = false;
        break;
      case Form::Skipped:
        skip(node, store_.unknown(fmt::format("a `{}` block", node.text), node.place));
        break;
      default:
        expressions_.evaluate(node);
    }
  }

 private:
  void assign_all(const Node& node, Value* value) {
    for (size_t index = 0; index + 1 < node.parts.size(); ++index)
      expressions_.assign(node.parts[index], value);
  }

  void update(const Node& node) {
    Value* old = expressions_.evaluate(node.parts[0]);
    Value* result = expressions_.combine(node.text, old, expressions_.evaluate(node.parts[1]), node.place);
    // Other names for the same list see the change.
    const bool in_place = old->is_container() && !old->is_tuple;
    if (in_place) *old = *result;
    expressions_.assign(node.parts[0], in_place ? old : result);
  }

  void import(const Node& node) {
    Value* base = in_bases_ && !node.text.empty() ? import_base_(node.text, node.place) : nullptr;
    for (const Node& pair : node.parts) {
      const std::string& name = pair.parts[0].text;
      if (name == "*") {
        if (base != nullptr) Operations(store_, node.place).update(variables_, base);
        continue;
      }
      const bool aliased = pair.parts[1].form == Form::Name;
      const std::string first = name.substr(0, name.find('.'));
      const std::string dotted = node.text.empty() ? (aliased ? name : first) : node.text + '.' + name;
      Value* value = base == nullptr ? store_.text(dotted, node.place, Kind::Imported) : base->find(name);
      if (value == nullptr)
        value = base->is(Kind::Unknown) ? base : store_.unknown("a missing import", node.place);
      variables_->set(store_.text(aliased ? pair.parts[1].text : first, node.place), value);
    }
  }

  void branch(const Node& node) {
    const bool loops = node.form == Form::For;
    Value* subject = expressions_.evaluate(node.parts[loops ? 1 : 0]);
    if (subject->is(Kind::Unknown)) return skip(node, subject);
    if (subject->is(Kind::Imported) || subject->unknown_fields != nullptr ||
        (loops && (!subject->is_container() || has_jump(node)))) {
      return skip(node, store_.unknown(loops ? "this loop" : "this condition", node.place));
    }
    if (!loops) return run(node.parts[subject->truth() ? 1 : 2]);
    for (Value* item : store_.shallow_copy(subject)->items) {
      expressions_.assign(node.parts[0], item);
      run(node.parts[2]);
    }
  }

  // Whatever the code may change becomes unknown.
  void skip(const Node& node, Value* reason) {
    store_.spend(1, node.place);
    if (node.form == Form::Import) return import(node);
    if (node.form == Form::Function) return expressions_.define(node);
    if (node.form == Form::Call) expressions_.forget_effects_of(node.parts[0], reason);
    if (node.form == Form::Call && node.parts[0].form == Form::Attribute)
      forget_root(node.parts[0].parts[0], reason);
    if (node.form == Form::Call && variables_->find(node.parts[0].text) != nullptr) {
      for (const Node& argument : node.parts) forget_root(argument, reason);
    }
    // The loop's variable stands for parts of its source.
    if (node.form == Form::For) forget_root(node.parts[1], reason);
    if (node.form == Form::Assign) {
      assign_all(node, reason);
    } else if (node.form == Form::Update || node.form == Form::Delete || node.form == Form::For) {
      expressions_.assign(node.parts[0], reason);
    }
    for (const Node& part : node.parts) skip(part, reason);
  }

  void forget_root(const Node& node, const Value* reason) {
    if (node.form == Form::Name || node.form == Form::Attribute || node.form == Form::Subscript)
      Expressions::forget(expressions_.evaluate(node), *reason);
  }

  Store& store_;
  Value* variables_;
  Expressions expressions_;
  const ImportBase& import_base_;
  bool in_bases_ = false;
};

}  // namespace

Value* variables_of(const Node& block, Value* base, const ImportBase& import_base, Store& store) {
  Value* variables = store.make(Kind::Dict, block.place);
  variables->set(store.text("__file__", block.place), store.text(*block.place.file, block.place));
  variables->set(store.text("__name__", block.place), store.text("config", block.place));
  Statements(store, variables, base, import_base).run(block);
  for (const char* name : {"__file__", "__name__", "_base_"}) variables->erase(name);
  return variables;
}

Value* bases_of(const Node& block, Store& store) {
  for (const Node& statement : block.parts) {
    if (statement.form == Form::Block) {
      if (Value* bases = bases_of(statement, store)) return bases;
    } else if (statement.form == Form::Assign && statement.parts[0].form == Form::Name &&
               statement.parts[0].text == "_base_") {
      return Expressions(store, store.make(Kind::Dict, block.place), nullptr)
          .evaluate(statement.parts.back());
    }
  }
  return nullptr;
}

}  // namespace cuwhy::data::config
