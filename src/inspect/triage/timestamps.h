// The times that loggers put before their lines.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/support/integers.h"

namespace cuwhy::triage {

inline constexpr i64 kMinute = 60;
inline constexpr i64 kHour = 60 * kMinute;
inline constexpr i64 kDay = 24 * kHour;

struct Timestamp {
  bool is_uptime = false;
  int year = 0;  // 0 if it is not given, as in syslog.
  int month = 1;
  int day = 1;
  i64 second = 0;           // Of the day, or since boot.
  std::optional<i64> zone;  // Seconds ahead of UTC.
};

// The last in `text`. A date beats an uptime.
std::optional<Timestamp> timestamp_in(std::string_view text);

// Negative if `to` is earlier. Nothing between an uptime and a date.
std::optional<i64> seconds_between(const Timestamp& from, const Timestamp& to);

// "59 days", "3 hours".
std::string duration_text(i64 seconds);

}  // namespace cuwhy::triage
