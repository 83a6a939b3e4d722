// The messages that carry details: asserts, sizes, Xid lines, compute-sanitizer's reports, symbols.
#pragma once

#include "core/finding/finding.h"
#include "inspect/triage/repair.h"
#include "inspect/triage/tables.h"

namespace cuwhy::triage {

// What a message says by itself. Its causes are only those that its details show. `text` is repaired.
Finding decode(const Message& message, const Excerpt& text);

// The message's own words, which rules look at.
std::string words_of(const Message& message, const Excerpt& text);

}  // namespace cuwhy::triage
