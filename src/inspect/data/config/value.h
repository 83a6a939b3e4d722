// What a config's variables hold, each value with the place that wrote it.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/finding/stack.h"

namespace cuwhy::data::config {

// Thrown for a config that cannot be read at all: bad syntax, or past a limit.
struct Refusal {
  std::string message;
};

inline constexpr int kDeepest = 100;

struct Place {
  const std::string* file = nullptr;
  int line = 0;
  int column = 0;
  int end_column = 0;

  Location location() const;
  std::string text() const;  // "config.py:12".
  [[noreturn]] void refuse(std::string_view reason) const;
};

// A tuple or a set is a List. An Imported value is only its dotted name. An Unknown one is what only running
// the config would tell, and its text says why.
enum class Kind : u8 { None, Bool, Integer, Float, Text, List, Dict, Imported, Unknown };

struct Value {
  Kind kind = Kind::None;
  Place place;
  double number = 0;
  std::string text;
  std::vector<Value*> items;                          // Of a Dict, its keys in order.
  std::map<std::string, Value*, std::less<>> fields;  // By the keys' `spelled()`.
  Value* unknown_fields = nullptr;                    // If a Dict may have more fields than these.
  bool is_tuple = false;                              // A List that `+=` replaces, and does not change.
  bool from_base = false;                             // A Dict that a base config gave.

  bool is(Kind wanted) const { return kind == wanted; }
  bool is_number() const { return is(Kind::Bool) || is(Kind::Integer) || is(Kind::Float); }
  bool is_container() const { return is(Kind::List) || is(Kind::Dict); }
  bool truth() const;
  std::string spelled() const;  // As str() gives it, for what is no container.

  Value* find(std::string_view key) const;  // Null if it is not known to be there.
  void set(Value* key, Value* value);
  void erase(const std::string& key);

  // A None for a field that is absent, and an Unknown for one that may or may not be.
  const Value& operator[](std::string_view key) const;
};

// Owns values, which may share parts and form cycles as Python's do, and limits the work spent on them.
class Store {
 public:
  const std::string* add_file(const std::string& path) { return &files_.emplace_back(path); }

  Value* make(Kind kind, const Place& place, double number = 0);
  Value* text(std::string text, const Place& place, Kind kind = Kind::Text);
  Value* unknown(std::string reason, const Place& place) {
    return text(std::move(reason), place, Kind::Unknown);
  }
  Value* list(std::vector<Value*> items, const Place& place);
  Value* shallow_copy(Value* value);
  Value* deep_copy(Value* value, int depth = 0);
  void spend(double steps, const Place& place);

 private:
  std::deque<Value> values_;
  std::deque<std::string> files_;
  double steps_ = 0;
};

}  // namespace cuwhy::data::config
