// Small pieces of wording that the renderers share.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/finding/finding.h"
#include "core/session/folder.h"

namespace cuwhy::report {

// "a, b and c", or "a, b and 5 more" past `limit`.
std::string listed(std::vector<std::string> items, size_t limit = 8);

// "rank 1", "ranks 0, 2 and 3".
std::string ranks_text(const std::vector<int>& ranks);

// Relative to the current folder, if it lies below it.
std::string short_path(const std::string& path);

// "model.py:41".
std::string place_text(const Location& place);

// "266 kernel launches, 12 allocations and 3 copies".
std::string work_text(const session::Counters& counters);

// "signal 11 (Segmentation fault)".
std::string signal_text(int signal);

// "8.0" for 80.
std::string arch_text(int arch);

// As one would type it in a shell, but with its secrets masked.
std::string command_text(const std::vector<std::string>& command);

// What to tell whoever is to run the command, if it has a secret; else empty.
std::string filling_in_text(const std::vector<std::string>& command);

}  // namespace cuwhy::report
