#include "cli/suppression_files.h"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <span>

#include "core/knowledge/table.h"

namespace cuwhy::cli {
namespace {

using knowledge::Row;
using Names = std::span<const std::string_view>;

constexpr size_t kLargestFile = 1 << 20;
constexpr auto kConditions =
    std::to_array<std::string_view>({"code", "severity", "kernel", "library", "message"});

bool is_among(std::string_view name, Names names) { return std::ranges::count(names, name) > 0; }

// A mistyped key that was passed over would widen the entry, and hide real errors.
Result<> check_entry(const Row& row) {
  if (!row.tables.empty()) return error("`{}` must be a string or a list of them", row.tables.begin()->first);
  for (const auto& [key, values] : row.values) {
    if (key != "reason" && key != "keep_as" && !is_among(key, kConditions)) {
      return error(
          "there is no key `{}`; the keys are code, severity, kernel, library, message, keep_as and reason",
          key);
    }
    if (values.empty()) return error("`{}` is an empty list", key);
  }
  for (const std::string& code : row.texts("code")) {
    if (!is_among(code, kCodeNames)) return error("there is no code `{}`; `cuwhy explain` lists them", code);
  }
  for (const std::string& severity : row.texts("severity")) {
    if (!is_among(severity, kSeverityNames))
      return error("`{}` is not one of error, warning and note", severity);
  }
  if (row.values.contains("keep_as") && row.text("keep_as") != "warning")
    return error("`keep_as` can only be `warning`");
  if (std::ranges::none_of(kConditions, [&](std::string_view key) { return row.values.contains(key); })) {
    return error("it needs a code, a kernel or a library");
  }
  return {};
}

Result<> add_entries(std::vector<report::Suppression>& all, Row top, const std::string& path) {
  if (top.values.contains("format") && top.text("format") != "1") {
    return error("it has format {}, and this cuwhy reads only format 1", top.text("format"));
  }
  const std::vector<Row> rows = top.rows("suppress");
  top.values.erase("format");
  top.tables.erase("suppress");
  if (!top.values.empty() || !top.tables.empty()) {
    return error("`{}` is in no entry; start each with `[[suppress]]`",
                 top.values.empty() ? top.tables.begin()->first : top.values.begin()->first);
  }
  for (size_t index = 0; index < rows.size(); ++index) {
    const Row& row = rows[index];
    if (const Result<> valid = check_entry(row); !valid)
      return error("entry {}: {}", index + 1, valid.error().message);
    all.push_back({row.texts("code"), row.texts("severity"), row.texts("kernel"), row.texts("library"),
                   row.texts("message"), row.values.contains("keep_as"), row.text("reason"), path});
  }
  return {};
}

Result<> add_file(std::vector<report::Suppression>& all, const std::string& path) {
  std::FILE* file = std::fopen(path.c_str(), "re");
  if (file == nullptr) return error("{}", std::strerror(errno));
  std::string text(kLargestFile + 1, '\0');
  text.resize(std::fread(text.data(), 1, text.size(), file));
  const int failure = std::ferror(file) != 0 ? errno : 0;
  std::fclose(file);
  if (failure != 0) return error("{}", std::strerror(failure));
  if (text.size() > kLargestFile) return error("it is larger than the limit of 1 MiB");
  Result<Row> top = knowledge::parse_table(text);
  return top ? add_entries(all, std::move(*top), path) : top.error();
}

}  // namespace

Result<std::vector<report::Suppression>> read_suppressions(const std::vector<std::string>& paths) {
  std::vector<report::Suppression> all;
  for (const std::string& path : paths) {
    if (const Result<> added = add_file(all, path); !added) {
      return error("cannot use the suppression file `{}`: {}", path, added.error().message);
    }
  }
  if (const Result<> added = add_entries(all, knowledge::read_file("suppressions"), ""); !added)
    return added.error();
  return all;
}

}  // namespace cuwhy::cli
