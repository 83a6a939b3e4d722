// A process's own journal of the run. Each entry is in the file when the call returns, so an abort loses
// nothing. All functions may be called from any thread, and a forked child starts a journal of its own.
#pragma once

#include "core/finding/finding.h"

namespace cuwhy::session {

enum class Counter : u8 { RuntimeCalls, Launches, Allocations, Copies, LibraryCalls, HostOperators };

// Repeats of one finding are counted, not stored again. A note for a refused allocation or call
// (`survivable`) becomes an error if the program then fails because of it.
// The rank and the running test are filled in here. Outside a session, nothing is recorded.
// Returns the number of the entry.
u64 log(const Finding& finding, bool survivable = false);
void log(const Unchecked& unchecked);

// Whether the program has heard of the refusal with this number. Once it has, it counts as one that checks.
void note_told(u64 refusal, bool told);

// The stream check has started by itself.
void note_stream_check();

// As the Python layer's pytest plugin names it; empty outside a test.
std::string running_test();

// Costs one atomic addition in a mapped file, which the parent also reads for its progress line.
void count(Counter counter);

}  // namespace cuwhy::session
