#include <algorithm>
#include <cmath>

#include "inspect/data/config/operations.h"

namespace cuwhy::data::config {
namespace {

constexpr double kLargestExact = 0x1p53;

bool equal(const Value& left, const Value& right) {
  return left.is_number() && right.is_number() ? left.number == right.number
                                               : left.kind == right.kind && left.text == right.text;
}

}  // namespace

std::optional<size_t> position_of(const Value& index, size_t size) {
  const double position = index.number < 0 ? index.number + static_cast<double>(size) : index.number;
  if (!index.is(Kind::Integer) || position < 0 || position >= static_cast<double>(size)) return std::nullopt;
  return static_cast<size_t>(position);
}

Value* Operations::unary(std::string_view sign, const Value& operand) {
  if (sign == "not") return flag(!operand.truth());
  if (!operand.is_number() || sign == "~") return nullptr;
  return store_.make(std::max(operand.kind, Kind::Integer), place_,
                     sign == "-" ? -operand.number : operand.number);
}

Value* Operations::arithmetic(std::string_view sign, const Value& left, const Value& right) {
  const double a = left.number;
  const double b = right.number;
  double result = NAN;
  if (sign == "+") result = a + b;
  if (sign == "-") result = a - b;
  if (sign == "*") result = a * b;
  if (sign == "/") result = a / b;
  if (sign == "//") result = std::floor(a / b);
  if (sign == "%") result = a - b * std::floor(a / b);
  if (sign == "**") result = std::pow(a, b);
  if (std::isnan(result) || std::abs(result) > kLargestExact) return nullptr;
  const bool fraction =
      left.is(Kind::Float) || right.is(Kind::Float) || sign == "/" || (sign == "**" && b < 0);
  return store_.make(fraction ? Kind::Float : Kind::Integer, place_, result);
}

Value* Operations::compare(std::string_view sign, const Value& left, const Value& right) {
  if ((sign == "is" || sign == "is not") && (left.kind <= Kind::Bool || right.kind <= Kind::Bool))
    return flag((left.kind == right.kind && left.number == right.number) == (sign == "is"));
  if (!is_plain(&left)) return nullptr;
  store_.spend(static_cast<double>((left.text.size() + 1) * (right.text.size() + right.items.size())),
               place_);
  if (sign == "in" || sign == "not in") {
    if (left.is(Kind::Text) && right.is(Kind::Text))
      return flag((right.text.find(left.text) != std::string::npos) == (sign == "in"));
    if (!right.is_container() || right.unknown_fields != nullptr ||
        !std::ranges::all_of(right.items, is_plain))
      return nullptr;
    const bool found =
        std::ranges::any_of(right.items, [&](const Value* item) { return equal(left, *item); });
    return flag(found == (sign == "in"));
  }
  if (!is_plain(&right)) return nullptr;
  if (sign == "==" || sign == "!=") return flag(equal(left, right) == (sign == "=="));
  if (!left.is_number() || !right.is_number()) return nullptr;
  if (sign == "<" || sign == ">=") return flag((left.number < right.number) == (sign == "<"));
  if (sign == ">" || sign == "<=") return flag((left.number > right.number) == (sign == ">"));
  return nullptr;
}

Value* Operations::repeat(const Value& sequence, double times) {
  store_.spend(std::max(times, 0.0) * static_cast<double>(1 + sequence.text.size() + sequence.items.size()),
               place_);
  Value* result = store_.make(sequence.kind, place_);
  for (i64 done = 0; static_cast<double>(done) < times; ++done) {
    result->text += sequence.text;
    result->items.insert(result->items.end(), sequence.items.begin(), sequence.items.end());
  }
  return result;
}

// Puts the values for the plain holes of `pattern`, "{}" or "%s".
Value* Operations::fill(std::string_view pattern, std::string_view hole, const std::vector<Value*>& values) {
  std::string text;
  for (const Value* value : values) {
    const size_t at = pattern.find(hole[0]);
    if (at == std::string_view::npos || !is_plain(value)) return nullptr;
    const std::string_view found = pattern.substr(at, 2);
    if (found != hole && (found != "%d" || !value->is(Kind::Integer))) return nullptr;
    store_.spend(static_cast<double>(value->text.size()), place_);
    text += std::string(pattern.substr(0, at)) + value->spelled();
    pattern.remove_prefix(at + 2);
  }
  return pattern.find(hole[0]) == std::string_view::npos ? store_.text(text + std::string(pattern), place_)
                                                         : nullptr;
}

Value* Operations::binary(std::string_view sign, Value* left, Value* right) {
  if (Value* result = left->is_number() && right->is_number() ? arithmetic(sign, *left, *right) : nullptr)
    return result;
  const auto is_sequence = [](const Value* value) { return value->is(Kind::Text) || value->is(Kind::List); };
  if (sign == "+" && left->kind == right->kind && is_sequence(left)) {
    if (left->is(Kind::Text)) return store_.text(left->text + right->text, place_);
    std::vector<Value*> items = left->items;
    items.insert(items.end(), right->items.begin(), right->items.end());
    Value* sum = store_.list(std::move(items), place_);
    sum->is_tuple = left->is_tuple;
    return sum;
  }
  if (sign == "*" && is_sequence(left) && right->is(Kind::Integer)) return repeat(*left, right->number);
  if (sign == "*" && is_sequence(right) && left->is(Kind::Integer)) return repeat(*right, left->number);
  if (sign == "%" && left->is(Kind::Text))
    return fill(left->text, "%s", right->is(Kind::List) ? right->items : std::vector{right});
  if (sign == "|" && left->is(Kind::Dict) && right->is(Kind::Dict)) {
    Value* result = store_.shallow_copy(left);
    update(result, right);
    return result;
  }
  return compare(sign, *left, *right);
}

Value* Operations::element(Value* container, const Value& index) {
  if (container->is(Kind::Dict) && is_plain(&index)) {
    store_.spend(static_cast<double>(index.text.size()), place_);
    Value* field = container->find(index.spelled());
    return field != nullptr ? field : container->unknown_fields;
  }
  const auto position = position_of(index, container->items.size());
  return position && container->is(Kind::List) ? container->items[*position] : nullptr;
}

Value* Operations::slice(const Value& sequence, const Value& start, const Value& stop, const Value& step) {
  const auto is_bound = [](const Value& bound) { return bound.is(Kind::None) || bound.is(Kind::Integer); };
  const bool is_text = sequence.is(Kind::Text) && std::ranges::all_of(sequence.text, isascii);
  if ((!is_text && !sequence.is(Kind::List)) || !is_bound(start) || !is_bound(stop) || !is_bound(step))
    return nullptr;
  const i64 size = static_cast<i64>(is_text ? sequence.text.size() : sequence.items.size());
  const i64 stride = step.is(Kind::None) ? 1 : static_cast<i64>(step.number);
  if (stride == 0) return nullptr;
  const i64 lowest = stride > 0 ? 0 : -1;
  const auto resolve = [&](const Value& bound, bool low_by_default) {
    if (bound.is(Kind::None)) return low_by_default ? lowest : lowest + size;
    return std::clamp(static_cast<i64>(bound.number) + (bound.number < 0 ? size : 0), lowest, lowest + size);
  };
  store_.spend(static_cast<double>(size), place_);
  Value* result = store_.make(sequence.kind, place_);
  const i64 end = resolve(stop, stride < 0);
  for (i64 at = resolve(start, stride > 0); stride > 0 ? at < end : at > end; at += stride) {
    if (is_text) {
      result->text += sequence.text[at];
    } else {
      result->items.push_back(sequence.items[at]);
    }
  }
  return result;
}

}  // namespace cuwhy::data::config
