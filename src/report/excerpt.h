// A line of the user's source, with the part to underline.
#pragma once

#include <optional>
#include <string>

#include "core/finding/finding.h"

namespace cuwhy::report {

struct Excerpt {
  std::string text;   // Printable, masked, and cut to fit a terminal.
  size_t indent = 0;  // Terminal columns before the underline.
  size_t width = 0;
};

// Nothing if the line is blank, or the file is missing, not a plain text file, or over 16 MiB.
std::optional<Excerpt> read_excerpt(const Location& place);

}  // namespace cuwhy::report
