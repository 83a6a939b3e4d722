// Works out the values of expressions. What would need code to run gives an Unknown that says why.
#pragma once

#include <set>

#include "inspect/data/config/operations.h"
#include "inspect/data/config/syntax.h"

namespace cuwhy::data::config {

class Expressions {
 public:
  // `variables` is a Dict. `base` is what `_base_` means, or null.
  Expressions(Store& store, Value* variables, Value* base) : store_(store), scopes_{variables}, base_(base) {}

  Value* evaluate(const Node& node);
  Value* combine(const std::string& sign, Value* left, Value* right, const Place& place);
  void assign(const Node& target, Value* value);
  void remove(const Node& target);
  void define(const Node& function);

  // Code that is not evaluated may have changed it in any way.
  static void forget(Value* value, const Value& reason);
  // The variables that a call may change without being given them.
  void forget_effects_of(const Node& callee, Value* reason);

 private:
  Value* number(const Node& node);
  Value* name(const Node& node);
  Value* joined(const Node& node);
  Value* list(const Node& node);
  Value* dict(const Node& node);
  Value* member(const Node& node);
  Value* key_of(const Node& node);
  Value* operation(const Node& node);
  Value* call(const Node& node);
  Value* comprehension(const Node& node);
  Value* run_clauses(const Node& node, size_t clause, Value* result);
  Value* add_item(Value* list, const Node& item);
  void add_field(Value* dict, const Node& field);
  Value* or_unknown(Value* result, const std::vector<Value*>& operands, std::string_view what,
                    const Place& place);

  Store& store_;
  std::vector<Value*> scopes_;  // The file's, then those of comprehensions.
  Value* base_;
  std::set<std::string> functions_;  // The config's own.
  std::set<const Node*> changed_;    // The names that their bodies may change.
};

}  // namespace cuwhy::data::config
