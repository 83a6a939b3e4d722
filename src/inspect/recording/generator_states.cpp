#include "inspect/recording/generator_states.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <span>

namespace cuwhy::recorder {
namespace {

bool lies_outside(const Json& field, std::string_view data) {
  return field.is_object() && (field.at("offset").get<u64>() > data.size() ||
                               field.at("size").get<u64>() > data.size() - field.at("offset").get<u64>());
}

std::string_view bytes_of(const Json& piece, std::string_view data) {
  return data.substr(piece.at("offset").get<u64>(), piece.at("size").get<u64>());
}

template <class Number>
Number number_in(const Json& piece, std::string_view data) {
  Number number{};
  bytes_of(piece, data).copy(reinterpret_cast<char*>(&number), sizeof number);
  return number;
}

}  // namespace

void spell_out_states(Json& generators, std::string_view data) {
  for (const std::string name : {"python", "numpy"}) {
    if (!generators.contains(name)) continue;
    Json& state = generators[name];
    if (std::any_of(state.begin(), state.end(),
                    [&](const Json& field) { return lies_outside(field, data); })) {
      generators.erase(name);
      continue;
    }
    const std::string_view words = bytes_of(state.at("words"), data);
    state["words"] = fmt::format(
        "{:02x}", fmt::join(std::span(reinterpret_cast<const u8*>(words.data()), words.size()), ""));
    if (name != "numpy") continue;
    state["position"] = number_in<i32>(state.at("position"), data);
    const bool has_gauss = number_in<i32>(state.at("has_gauss"), data) != 0;
    state["gauss"] = has_gauss ? Json(number_in<double>(state.at("gauss"), data)) : Json();
    state.erase("has_gauss");
  }
}

}  // namespace cuwhy::recorder
