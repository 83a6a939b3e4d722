// The tables in knowledge/*.toml. They are part of the build, so a mistake in one throws.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "core/support/integers.h"
#include "core/support/result.h"

namespace cuwhy::knowledge {

// A TOML table. A key that is absent reads as empty, 0 or false.
struct Row {
  std::map<std::string, std::vector<std::string>, std::less<>> values;  // Numbers and flags as their text.
  std::map<std::string, std::vector<Row>, std::less<>> tables;

  const std::string& text(std::string_view key) const;
  const std::vector<std::string>& texts(std::string_view key) const;  // An array, or one value.
  i64 number(std::string_view key) const;
  bool flag(std::string_view key) const { return text(key) == "true"; }
  const Row& row(std::string_view key) const;                // `[key]` or `key = {...}`.
  const std::vector<Row>& rows(std::string_view key) const;  // `[[key]]`, in the file's order.
};

// For a user's file. Lines may have 4096 bytes, and values may nest 8 deep.
Result<Row> parse_table(std::string_view text);

// The top level of knowledge/NAME.toml, parsed anew at each call.
Row read_file(std::string_view name);

}  // namespace cuwhy::knowledge
