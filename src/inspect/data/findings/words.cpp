#include "inspect/data/findings/words.h"

namespace cuwhy::data {

Finding bad_label(Severity severity, std::string message, std::optional<Location> place) {
  return {.code = Code::BadLabel,
          .severity = severity,
          .message = std::move(message),
          .location = std::move(place)};
}

std::string_view unit_of(const LabelSet& set) {
  constexpr auto kUnits = std::to_array<std::string_view>({"pixel", "annotation", "object"});
  return kUnits.at(static_cast<size_t>(set.format));
}

std::string amount(u64 count, std::string_view noun) {
  return fmt::format("{} {}{}", report::grouped(count), noun, count == 1 ? "" : "s");
}

std::string named(std::string number, const std::string& name) {
  if (name.empty()) return number;
  return fmt::format("{} (`{}`)", number, name);
}

}  // namespace cuwhy::data
