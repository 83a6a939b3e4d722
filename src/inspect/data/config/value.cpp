#include "inspect/data/config/value.h"

#include <fmt/core.h>

#include "inspect/data/label.h"
#include "report/words.h"

namespace cuwhy::data::config {
namespace {

constexpr size_t kMostValues = 500'000;
constexpr double kMostSteps = 20e6;

}  // namespace

Location Place::location() const {
  return {.file = file != nullptr ? *file : "", .line = line, .column = column, .end_column = end_column};
}

std::string Place::text() const { return report::place_text(location()); }

void Place::refuse(std::string_view reason) const { throw Refusal{fmt::format("{}: {}", text(), reason)}; }

bool Value::truth() const { return is_number() ? number != 0 : !text.empty() || !items.empty(); }

std::string Value::spelled() const {
  if (is(Kind::None)) return "None";
  if (is(Kind::Bool)) return number != 0 ? "True" : "False";
  if (is(Kind::Float) && !is_whole(number)) return fmt::format("{}", number);
  return is_number() ? label_text(number) + (is(Kind::Float) ? ".0" : "") : text;
}

Value* Value::find(std::string_view key) const {
  const auto field = fields.find(key);
  return field != fields.end() ? field->second : nullptr;
}

void Value::set(Value* key, Value* value) {
  if (fields.insert_or_assign(key->spelled(), value).second) items.push_back(key);
}

void Value::erase(const std::string& key) {
  if (fields.erase(key) > 0) std::erase_if(items, [&](const Value* each) { return each->spelled() == key; });
}

const Value& Value::operator[](std::string_view key) const {
  static const Value kAbsent;
  if (is(Kind::Unknown)) return *this;
  if (const Value* field = find(key)) return *field;
  return unknown_fields != nullptr ? *unknown_fields : kAbsent;
}

void Store::spend(double steps, const Place& place) {
  steps_ += steps;
  if (steps_ > kMostSteps || values_.size() > kMostValues)
    place.refuse("the config is too large: it takes over 500,000 values or 20 million steps");
}

Value* Store::make(Kind kind, const Place& place, double number) {
  spend(1, place);
  return &values_.emplace_back(Value{.kind = kind, .place = place, .number = number});
}

Value* Store::text(std::string text, const Place& place, Kind kind) {
  spend(static_cast<double>(text.size()), place);
  Value* value = make(kind, place);
  value->text = std::move(text);
  return value;
}

Value* Store::list(std::vector<Value*> items, const Place& place) {
  spend(static_cast<double>(items.size()), place);
  Value* value = make(Kind::List, place);
  value->items = std::move(items);
  return value;
}

Value* Store::shallow_copy(Value* value) {
  if (!value->is_container()) return value;
  size_t steps = value->items.size();
  for (const auto& field : value->fields) steps += field.first.size();
  spend(static_cast<double>(steps), value->place);
  return &(*make(value->kind, value->place) = *value);
}

Value* Store::deep_copy(Value* value, int depth) {
  if (!value->is_container()) return value;
  if (depth > kDeepest) value->place.refuse(fmt::format("values are nested over {} deep", kDeepest));
  Value* copy = shallow_copy(value);
  for (Value*& item : copy->items) item = deep_copy(item, depth + 1);
  for (auto& field : copy->fields) field.second = deep_copy(field.second, depth + 1);
  return copy;
}

}  // namespace cuwhy::data::config
