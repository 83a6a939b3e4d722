// Undoes what terminals, loggers and issue trackers do to a log's text.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace cuwhy::triage {

// Moves `pending` to the end of `plain`, without terminal codes and NUL bytes. Unless `is_last`, what may be
// the start of a code stays behind.
void move_plain_text(std::string& pending, std::string& plain, bool is_last);

// The text around a place in a log.
struct Excerpt {
  std::string before;
  std::string after;
};

// Without escapes, hard wraps, boxes, Markdown and runs of spaces, and without the lines of other processes.
Excerpt repaired(const Excerpt& raw);

// The end of `text`, from its last line break but at most `limit` bytes; and likewise its start.
std::string_view last_line(std::string_view text, size_t limit);
std::string_view first_line(std::string_view text, size_t limit);

// The rank in the last of a line's prefixes.
std::optional<int> rank_in(std::string_view line);

}  // namespace cuwhy::triage
