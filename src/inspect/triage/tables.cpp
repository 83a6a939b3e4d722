#include "inspect/triage/tables.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>

namespace cuwhy::triage {
namespace {

using knowledge::Row;

constexpr auto kRoleNames = std::to_array<std::string_view>({"report", "error", "driver", "peer", "mention"});
constexpr auto kTimingNames = std::to_array<std::string_view>({"exact", "launch", "library", "late"});

template <class Enum>
Enum named(std::span<const std::string_view> names, std::string_view name, Enum usual) {
  if (name.empty()) return usual;
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) throw std::logic_error(fmt::format("the tables use the unknown name `{}`", name));
  return static_cast<Enum>(found - names.begin());
}

Message message_of(Row row) {
  Message message{.id = row.text("id"),
                  .error = row.text("error"),
                  .role = named(kRoleNames, row.text("role"), Role::Error),
                  .timing = named(kTimingNames, row.text("timing"), Timing::Exact),
                  .code = named(kCodeNames, row.text("code"), Code::LoggedError)};
  if (message.id.find('-') == std::string::npos) {
    message.error = message.id;
    row.values["phrases"].push_back(message.id);
  }
  if (!row.text("then").empty()) message.then = std::make_shared<Pattern>(row.text("then"));
  message.row = std::move(row);
  return message;
}

Message message_of_xid(Row row) {
  row.values["id"] = {"xid-" + row.text("numbers")};
  row.values["decode"] = {"xid"};
  row.values["code"] = {"gpu-fault"};
  row.values.try_emplace("role", std::vector<std::string>{"driver"});
  return message_of(std::move(row));
}

Message message_of_code(Row row, const Row& file) {
  const std::string& text = row.text("text");
  row.values.try_emplace("summary", std::vector{"a CUDA call failed: " + text});
  if (!text.empty()) row.values["vague"] = {text};
  row.values["then"] = {file.text("end_of_text")};
  return message_of(std::move(row));
}

void fill(Tables& all) {
  all.messages_file = knowledge::read_file("messages");
  all.clues_file = knowledge::read_file("clues");
  all.steps_file = knowledge::read_file("steps");
  for (const Row& row : all.messages_file.rows("message")) all.messages.push_back(message_of(row));
  for (const Row& row : all.messages_file.rows("codes"))
    all.messages.push_back(message_of_code(row, all.messages_file));
  for (const Row& row : all.messages_file.rows("xid")) all.xids.push_back(message_of_xid(row));
  for (const Row& row : all.clues_file.rows("clue")) all.rules.push_back({row});
  for (const knowledge::KnownBug& bug : knowledge::known_bugs()) all.rules.push_back({bug.row, &bug});
}

}  // namespace

bool Message::is_among(const std::vector<std::string>& ids_and_groups) const {
  return std::ranges::any_of(ids_and_groups, [&](const std::string& name) {
    return name == id || std::ranges::count(row.texts("groups"), name) > 0;
  });
}

const Row& Tables::about(CauseId cause) const { return clues_file.row("cause").row(name_of(cause)); }

const Message& Tables::xid_numbered(const std::string& number, bool is_nonfatal) const {
  const auto found = std::ranges::find_if(xids, [&](const Message& xid) {
    return std::ranges::count(xid.row.texts("numbers"), number) > 0 &&
           (is_nonfatal || !xid.row.flag("nonfatal"));
  });
  return found != xids.end() ? *found : xids.back();
}

const Tables& tables() {
  static Tables all;
  [[maybe_unused]] static const bool filled = (fill(all), true);
  return all;
}

CauseId cause_named(std::string_view name) { return named(kCauseNames, name, CauseId::KnownFrameworkBug); }

Confidence confidence_named(std::string_view name) {
  return named(kConfidenceNames, name, Confidence::Possible);
}

}  // namespace cuwhy::triage
