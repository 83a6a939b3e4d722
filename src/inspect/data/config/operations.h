// Python's operators, functions and methods on plain data. None of them reaches outside the store.
#pragma once

#include "inspect/data/config/value.h"

namespace cuwhy::data::config {

struct Arguments {
  std::vector<Value*> values;
  Value* keywords = nullptr;  // A Dict.
};

// Each gives null for what it does not cover, and for what Python would raise an exception on.
class Operations {
 public:
  Operations(Store& store, const Place& place) : store_(store), place_(place) {}

  Value* unary(std::string_view sign, const Value& operand);
  Value* binary(std::string_view sign, Value* left, Value* right);
  Value* element(Value* container, const Value& index);
  Value* slice(const Value& sequence, const Value& start, const Value& stop, const Value& step);
  Value* function(std::string_view name, const Arguments& arguments);
  Value* method(Value* object, std::string_view name, const Arguments& arguments);

  // As `dict.update`. False unless `source` is a dict or a list of pairs.
  bool update(Value* dict, Value* source);

 private:
  Value* flag(bool value) { return store_.make(Kind::Bool, place_, value ? 1 : 0); }
  Value* integer(double value) { return store_.make(Kind::Integer, place_, value); }
  Value* arithmetic(std::string_view sign, const Value& left, const Value& right);
  Value* compare(std::string_view sign, const Value& left, const Value& right);
  Value* repeat(const Value& sequence, double times);
  Value* fill(std::string_view pattern, std::string_view hole, const std::vector<Value*>& values);
  Value* range(const std::vector<Value*>& bounds);
  Value* zip(const std::vector<Value*>& lists);
  Value* fold(std::string_view name, const std::vector<Value*>& values);
  Value* convert(std::string_view name, Value* value);
  Value* path_function(std::string_view name, const std::vector<Value*>& values);
  Value* dict_method(Value* dict, std::string_view name, const Arguments& arguments);
  Value* list_method(Value* list, std::string_view name, const std::vector<Value*>& values);
  Value* text_method(const std::string& text, std::string_view name, const std::vector<Value*>& values);
  void merge_in_place(Value* dict, const Value& source, int depth);

  Store& store_;
  Place place_;
};

// Where a Python index points in `size` items.
std::optional<size_t> position_of(const Value& index, size_t size);

// Only scalars that have a text can be keys, or parts of a string.
inline bool is_plain(const Value* value) { return value->kind <= Kind::Text; }

}  // namespace cuwhy::data::config
