#include "inspect/triage/timestamps.h"

#include <chrono>
#include <cstdlib>

#include "core/support/text.h"
#include "inspect/triage/pattern.h"

namespace cuwhy::triage {
namespace {

constexpr std::string_view kMonths = "JanFebMarAprMayJunJulAugSepOctNovDec";

int number(const std::string& digits) { return digits.empty() ? 0 : std::stoi(digits); }

// From "09:00" or "09:00:01".
i64 second_of(const std::string& clock) {
  return number(clock) * kHour + number(clock.substr(3)) * kMinute +
         (clock.size() > 6 ? number(clock.substr(6)) : 0);
}

std::optional<i64> zone_of(const std::string& text) {
  if (text.empty()) return std::nullopt;
  if (text[0] != '+' && text[0] != '-') return 0;
  const i64 ahead = number(text.substr(1, 2)) * kHour + number(text.substr(text.size() - 2)) * kMinute;
  return text[0] == '-' ? -ahead : ahead;
}

template <class... Parts>
bool last_match(const Pattern& pattern, std::string_view text, Parts*... parts) {
  bool found = false;
  while (pattern.take_from(text, parts...)) found = true;
  return found;
}

std::optional<Timestamp> date_in(std::string_view text) {
  // Python's logging, `dmesg --time-format iso`, rsyslog, `journalctl -o short-iso`.
  static const Pattern iso(
      R"((\d{4})[-/](\d\d)[-/](\d\d)[T _](\d\d:\d\d:\d\d)(?:[.,]\d+)?(?: ?(Z\b|UTC|[+-]\d\d:?\d\d\b))?)");
  // `dmesg -T` and `-H`, syslog, journalctl.
  static const Pattern named(
      R"(\b(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec) *(\d\d?) +(\d\d:\d\d(?::\d\d)?)(?:\.\d+)?(?: (20\d\d)\b)?)");
  // PyTorch's and glog's "E1231", vLLM's "12-31", MMEngine's "12/31".
  static const Pattern brief(R"((?:\b[IWEF]|(?:^|[\s\[]))(\d\d)[-/]?(\d\d) (\d\d:\d\d:\d\d))");
  // `journalctl -o short-unix`.
  static const Pattern epoch(R"(^(\d{10})\.\d{6} )");
  std::string year;
  std::string month;
  std::string day;
  std::string clock;
  std::string zone;
  if (i64 seconds = 0; epoch.starts(text, &seconds))
    return Timestamp{.year = 1970, .second = seconds, .zone = 0};
  if (!last_match(iso, text, &year, &month, &day, &clock, &zone)) {
    if (last_match(named, text, &month, &day, &clock, &year)) {
      month = std::to_string(kMonths.find(month) / 3 + 1);
    } else if (!last_match(brief, text, &month, &day, &clock)) {
      return std::nullopt;
    }
  }
  const Timestamp time{false, number(year), number(month), number(day), second_of(clock), zone_of(zone)};
  const bool is_date = time.month >= 1 && time.month <= 12 && time.day >= 1 && time.day <= 31;
  return is_date ? std::optional(time) : std::nullopt;
}

i64 since_epoch(const Timestamp& time, int year) {
  const std::chrono::sys_days day = std::chrono::year(year) / time.month / time.day;
  return day.time_since_epoch().count() * kDay + time.second;
}

}  // namespace

std::optional<Timestamp> timestamp_in(std::string_view text) {
  static const Pattern uptime(R"(\[ *(\d{1,9})\.\d{6} *[\]<])");
  if (const auto date = date_in(text)) return date;
  if (i64 seconds = 0; last_match(uptime, text, &seconds))
    return Timestamp{.is_uptime = true, .second = seconds};
  return std::nullopt;
}

std::optional<i64> seconds_between(const Timestamp& from, const Timestamp& to) {
  if (from.is_uptime != to.is_uptime) return std::nullopt;
  if (from.is_uptime) return to.second - from.second;
  if (from.year != 0 && to.year == 0) return -*seconds_between(to, from);
  constexpr int kLeapYear = 2024;
  const i64 end = since_epoch(to, to.year != 0 ? to.year : kLeapYear) -
                  (from.zone && to.zone ? *to.zone - *from.zone : 0);
  if (from.year != 0) return end - since_epoch(from, from.year);
  // The year that brings the two nearest.
  const std::chrono::year_month_day date{std::chrono::sys_days(std::chrono::days(end / kDay))};
  std::optional<i64> nearest;
  for (const int step : {0, -1, 1}) {
    const i64 seconds = end - since_epoch(from, static_cast<int>(date.year()) + step);
    if (!nearest || std::abs(seconds) < std::abs(*nearest)) nearest = seconds;
  }
  return nearest;
}

std::string duration_text(i64 seconds) {
  const u64 size = std::abs(seconds);
  if (size >= 2 * kDay) return counted((size + kDay / 2) / kDay, "day");
  if (size >= 2 * kHour) return counted((size + kHour / 2) / kHour, "hour");
  return counted((size + kMinute / 2) / kMinute, "minute");
}

}  // namespace cuwhy::triage
