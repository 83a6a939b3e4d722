#include "inspect/data/config/yaml.h"

#include <fmt/core.h>
#include <yaml.h>

#include <algorithm>
#include <charconv>

#include "core/support/strings.h"

namespace cuwhy::data::config {
namespace {

class Reader {
 public:
  Reader(std::string_view text, const std::string* file, Store& store) : file_(file), store_(store) {
    if (yaml_parser_initialize(&parser_) == 0) throw std::bad_alloc();
    yaml_parser_set_input_string(&parser_, reinterpret_cast<const u8*>(text.data()), text.size());
  }
  Reader(const Reader&) = delete;
  ~Reader() {
    yaml_event_delete(&event_);
    yaml_parser_delete(&parser_);
  }

  Value* document() {
    advance();
    if (advance() == YAML_STREAM_END_EVENT) return store_.make(Kind::Dict, {file_, 1});
    advance();
    return node(0);
  }

 private:
  yaml_event_type_t advance() {
    yaml_event_delete(&event_);
    if (yaml_parser_parse(&parser_, &event_) == 0) {
      Place{file_, static_cast<int>(parser_.problem_mark.line) + 1}.refuse(
          fmt::format("not valid YAML: {}", parser_.problem != nullptr ? parser_.problem : "out of memory"));
    }
    return event_.type;
  }

  // YAML 1.1's plain scalars, as PyYAML reads them.
  Value* scalar(const Place& place) {
    std::string text(reinterpret_cast<const char*>(event_.data.scalar.value), event_.data.scalar.length);
    if (event_.data.scalar.style != YAML_PLAIN_SCALAR_STYLE) return store_.text(std::move(text), place);
    const std::string word = lower_case(text);
    if (word.empty() || word == "~" || word == "null") return store_.make(Kind::None, place);
    if (word == "true" || word == "yes" || word == "on") return store_.make(Kind::Bool, place, 1);
    if (word == "false" || word == "no" || word == "off") return store_.make(Kind::Bool, place, 0);
    double number = 0;
    const char* end = word.data() + word.size();
    if (word.size() < 16 && word.find_first_not_of("0123456789-.") == std::string::npos &&
        std::from_chars(word.data(), end, number).ptr == end) {
      return store_.make(word.find('.') == std::string::npos ? Kind::Integer : Kind::Float, place, number);
    }
    return store_.text(std::move(text), place);
  }

  void read_fields(Value* dict, int depth) {
    while (advance() != YAML_MAPPING_END_EVENT) {
      Value* key = node(depth);
      advance();
      Value* value = node(depth);
      if (key->text != "<<") {
        store_.spend(static_cast<double>(key->text.size()), key->place);
        if (!key->is_container()) dict->set(key, value);
        continue;
      }
      for (Value* merged : value->is(Kind::List) ? value->items : std::vector{value}) {
        for (Value* name : store_.shallow_copy(merged)->items) {
          if (merged->is(Kind::Dict) && dict->find(name->spelled()) == nullptr)
            dict->set(name, merged->find(name->spelled()));
        }
      }
    }
  }

  Value* node(int depth) {
    const Place place{file_, static_cast<int>(event_.start_mark.line) + 1};
    if (depth > kDeepest) place.refuse(fmt::format("the config is nested over {} deep", kDeepest));
    // Every kind of node has its anchor first.
    const auto* name = reinterpret_cast<const char*>(event_.data.alias.anchor);
    const std::string anchor = name != nullptr ? name : "";
    if (event_.type == YAML_ALIAS_EVENT) {
      if (!anchors_.contains(anchor)) place.refuse(fmt::format("there is no anchor `{}`", anchor));
      return anchors_[anchor];
    }
    Value* value = nullptr;
    if (event_.type == YAML_SCALAR_EVENT) {
      value = scalar(place);
    } else if (event_.type == YAML_SEQUENCE_START_EVENT) {
      value = store_.make(Kind::List, place);
      while (advance() != YAML_SEQUENCE_END_EVENT) value->items.push_back(node(depth + 1));
    } else {
      value = store_.make(Kind::Dict, place);
      read_fields(value, depth + 1);
    }
    return anchors_[anchor] = value;
  }

  yaml_parser_t parser_{};
  yaml_event_t event_{};
  const std::string* file_;
  Store& store_;
  std::map<std::string, Value*> anchors_;
};

}  // namespace

Value* parse_yaml(std::string_view text, const std::string* file, Store& store) {
  return Reader(text, file, store).document();
}

}  // namespace cuwhy::data::config
