// Which of a finding's many lines is the user's own.
#pragma once

#include <optional>
#include <vector>

#include "core/finding/finding.h"
#include "report/symbols.h"

namespace cuwhy::report {

// The frames of a resolved stack that the user wrote, innermost first: Python's if there are any, else the
// native ones that have a line. `kernel` is the one that the stack launches, if it does.
std::vector<Location> user_frames(const Stack& stack, std::string_view kernel = {});

// The innermost line outside the toolkit's headers.
std::optional<Location> kernel_line(const Finding& finding);

// The user's innermost frame, else the innermost one in a package other than PyTorch.
std::optional<Location> blamed_line(const Stack& stack, std::string_view kernel = {});

// The innermost frame in a package other than PyTorch, among those that the user's line has called.
std::optional<Location> library_line(const Stack& stack);

// Resolves the finding's stacks, and from them fills each location that is not set yet.
void locate(Finding& finding, Symbols& symbols);

bool is_in_header(const Location& place);

}  // namespace cuwhy::report
