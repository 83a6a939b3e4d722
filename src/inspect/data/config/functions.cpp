#include <algorithm>
#include <charconv>
#include <cmath>

#include "core/support/files.h"
#include "inspect/data/config/operations.h"
#include "inspect/data/paths.h"

namespace cuwhy::data::config {
namespace {

bool all_are(const std::vector<Value*>& values, Kind kind) {
  return std::ranges::all_of(values, [&](const Value* value) { return value->is(kind); });
}

bool can_iterate(const Value* value) { return value->is_container() && value->unknown_fields == nullptr; }

}  // namespace

bool Operations::update(Value* dict, Value* source) {
  if (source->is(Kind::Unknown) || source->unknown_fields != nullptr) {
    // It may replace any field.
    dict->unknown_fields = source->is(Kind::Unknown) ? source : source->unknown_fields;
    store_.spend(static_cast<double>(dict->items.size()), place_);
    for (auto& field : dict->fields) field.second = dict->unknown_fields;
  }
  const Value* copy = store_.shallow_copy(source);
  for (Value* item : copy->items) {
    if (copy->is(Kind::Dict)) {
      dict->set(item, copy->find(item->spelled()));
    } else if (item->is(Kind::List) && item->items.size() == 2 && is_plain(item->items[0])) {
      store_.spend(static_cast<double>(item->items[0]->text.size()), place_);
      dict->set(item->items[0], item->items[1]);
    } else {
      return false;
    }
  }
  return source->is_container() || source->is(Kind::Unknown);
}

Value* Operations::range(const std::vector<Value*>& bounds) {
  if (bounds.size() > 3 || !all_are(bounds, Kind::Integer)) return nullptr;
  const double start = bounds.size() > 1 ? bounds[0]->number : 0;
  const double stop = bounds[bounds.size() > 1 ? 1 : 0]->number;
  const double step = bounds.size() > 2 ? bounds[2]->number : 1;
  if (step == 0) return nullptr;
  Value* list = store_.make(Kind::List, place_);
  for (double at = start; step > 0 ? at < stop : at > stop; at += step) list->items.push_back(integer(at));
  return list;
}

Value* Operations::zip(const std::vector<Value*>& lists) {
  if (!std::ranges::all_of(lists, can_iterate)) return nullptr;
  for (Value* rows = store_.make(Kind::List, place_);;) {
    std::vector<Value*> row;
    for (const Value* list : lists) {
      if (rows->items.size() >= list->items.size()) return rows;
      row.push_back(list->items[rows->items.size()]);
    }
    rows->items.push_back(store_.list(std::move(row), place_));
  }
}

// sum, min or max.
Value* Operations::fold(std::string_view name, const std::vector<Value*>& values) {
  const bool adds = name == "sum";
  if ((adds || values.size() == 1) && !can_iterate(values[0])) return nullptr;
  Value* result = adds ? (values.size() > 1 ? values[1] : integer(0)) : nullptr;
  for (Value* item : adds || values.size() == 1 ? values[0]->items : values) {
    store_.spend(1, place_);
    if (adds) {
      result = binary("+", result, item);
    } else if (!item->is_number()) {
      return nullptr;
    } else if (result == nullptr ||
               (name == "min" ? item->number < result->number : item->number > result->number)) {
      result = item;
    }
    if (result == nullptr) break;
  }
  return result;
}

// The functions of one argument.
Value* Operations::convert(std::string_view name, Value* value) {
  if (name == "copy.deepcopy") return store_.deep_copy(value);
  if (name == "copy.copy") return store_.shallow_copy(value);
  if (name == "str" && is_plain(value)) return store_.text(value->spelled(), place_);
  if (can_iterate(value)) {
    Value* size = integer(static_cast<double>(value->items.size()));
    if (name == "len") return size;
    if (name == "list" || name == "tuple") return store_.list(value->items, place_);
    if (name == "reversed") return store_.list({value->items.rbegin(), value->items.rend()}, place_);
    return name == "enumerate" ? zip({range({size}), value}) : nullptr;
  }
  double number = value->number;
  const std::string_view text = value->text;
  const bool parsed = value->is(Kind::Text) && !text.empty() && text.size() < 32 &&
                      std::from_chars(text.begin(), text.end(), number).ptr == text.end();
  if ((!value->is_number() && !parsed) || std::isnan(number) || std::abs(number) > 0x1p53) return nullptr;
  if (name == "float") return store_.make(Kind::Float, place_, number);
  if (name == "int") return integer(std::trunc(number));
  if (name == "round") return integer(std::nearbyint(number));
  if (name == "math.floor") return integer(std::floor(number));
  return name == "math.ceil" ? integer(std::ceil(number)) : nullptr;
}

Value* Operations::path_function(std::string_view name, const std::vector<Value*>& values) {
  if (!all_are(values, Kind::Text)) return nullptr;
  std::string path;
  for (const Value* value : values) {
    store_.spend(static_cast<double>(path.size()), place_);
    path = join_path(path, value->text);
  }
  if (name == "join") return store_.text(path, place_);
  if (name == "dirname") return store_.text(folder_of(path), place_);
  return name == "basename" ? store_.text(std::string(file_name_of(path)), place_) : nullptr;
}

Value* Operations::function(std::string_view name, const Arguments& arguments) {
  const std::vector<Value*>& values = arguments.values;
  if (name == "print") return store_.make(Kind::None, place_);
  if (name == "dict" || name.ends_with(".ConfigDict") || name == "collections.OrderedDict") {
    Value* dict = store_.make(Kind::Dict, place_);
    if (values.size() > 1 || (values.size() == 1 && !update(dict, values[0]))) return nullptr;
    update(dict, arguments.keywords);
    return dict;
  }
  if (!arguments.keywords->items.empty() || arguments.keywords->unknown_fields != nullptr) return nullptr;
  if (values.empty()) return name == "list" || name == "tuple" ? store_.make(Kind::List, place_) : nullptr;
  if (name == "range") return range(values);
  if (name == "zip") return zip(values);
  if (name == "sum" || name == "min" || name == "max") return fold(name, values);
  if (name.starts_with("os.path.")) return path_function(name.substr(name.rfind('.') + 1), values);
  return values.size() == 1 ? convert(name, values[0]) : nullptr;
}

// MMEngine's ConfigDict updates the dicts within it, where Python's dict replaces them.
void Operations::merge_in_place(Value* dict, const Value& source, int depth) {
  if (depth > kDeepest) place_.refuse("an update is nested too deep");
  if (source["_delete_"].truth()) *dict = {.kind = Kind::Dict, .place = place_};
  for (Value* key : std::vector(source.items)) {
    store_.spend(static_cast<double>(1 + key->text.size()), place_);
    Value* old = dict->find(key->spelled());
    Value* value = source.find(key->spelled());
    if (value == nullptr || key->text == "_delete_") continue;
    if (old != nullptr && old->is(Kind::Dict) && value->is(Kind::Dict) && value->unknown_fields == nullptr) {
      merge_in_place(old, *value, depth + 1);
    } else {
      dict->set(key, value);
    }
  }
}

Value* Operations::dict_method(Value* dict, std::string_view name, const Arguments& arguments) {
  const std::vector<Value*>& values = arguments.values;
  Value* none = store_.make(Kind::None, place_);
  if (name == "update" || name == "merge") {
    Value* source = function("dict", arguments);
    if (source == nullptr) return nullptr;
    if (name == "merge" && source->unknown_fields == nullptr) {
      merge_in_place(dict, *source, 0);
    } else {
      update(dict, source);
    }
    return none;
  }
  if ((name == "get" || name == "pop" || name == "setdefault") && !values.empty() && is_plain(values[0])) {
    Value* found = element(dict, *values[0]);
    if (found == nullptr) found = values.size() > 1 ? values[1] : none;
    store_.spend(static_cast<double>(dict->items.size()), place_);
    if (name == "pop") dict->erase(values[0]->spelled());
    if (name == "setdefault") dict->set(values[0], found);
    return found;
  }
  if (!can_iterate(dict)) return nullptr;
  if (name == "keys") return store_.list(dict->items, place_);
  std::vector<Value*> fields;
  for (const Value* key : dict->items) fields.push_back(element(dict, *key));
  if (name == "values") return store_.list(std::move(fields), place_);
  return name == "items" ? zip({dict, store_.list(std::move(fields), place_)}) : nullptr;
}

Value* Operations::list_method(Value* list, std::string_view name, const std::vector<Value*>& values) {
  std::vector<Value*>& items = list->items;
  if (name != "append") store_.spend(static_cast<double>(items.size()), place_);
  if (name == "pop") {
    const auto position = position_of(*(values.empty() ? integer(-1) : values[0]), items.size());
    if (!position) return nullptr;
    Value* item = items[*position];
    items.erase(items.begin() + static_cast<i64>(*position));
    return item;
  }
  if (name == "append" && values.size() == 1) {
    items.push_back(values[0]);
  } else if (name == "extend" && values.size() == 1 && can_iterate(values[0])) {
    const std::vector<Value*>& more = store_.shallow_copy(values[0])->items;
    items.insert(items.end(), more.begin(), more.end());
  } else if (name == "insert" && values.size() == 2 && values[0]->is(Kind::Integer)) {
    const size_t position =
        position_of(*values[0], items.size()).value_or(values[0]->number < 0 ? 0 : items.size());
    items.insert(items.begin() + static_cast<i64>(position), values[1]);
  } else {
    return nullptr;
  }
  return store_.make(Kind::None, place_);
}

Value* Operations::text_method(const std::string& text, std::string_view name,
                               const std::vector<Value*>& values) {
  if (name == "format") return fill(text, "{}", values);
  if (name != "join" || values.size() != 1 || !can_iterate(values[0]) ||
      !all_are(values[0]->items, Kind::Text))
    return nullptr;
  std::string joined;
  for (size_t index = 0; index < values[0]->items.size(); ++index) {
    const std::string piece = (index > 0 ? text : "") + values[0]->items[index]->text;
    store_.spend(static_cast<double>(1 + piece.size()), place_);
    joined += piece;
  }
  return store_.text(std::move(joined), place_);
}

Value* Operations::method(Value* object, std::string_view name, const Arguments& arguments) {
  if (object->is_container() && name == "copy") return store_.shallow_copy(object);
  if (object->is(Kind::Dict)) return dict_method(object, name, arguments);
  if (object->is(Kind::List)) return list_method(object, name, arguments.values);
  return object->is(Kind::Text) ? text_method(object->text, name, arguments.values) : nullptr;
}

}  // namespace cuwhy::data::config
