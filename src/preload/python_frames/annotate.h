// Lets the Python layer put a kernel's fault in the program's own terms: tensors, variables and samples.
#pragma once

#include "core/finding/finding.h"

namespace cuwhy::python {

// Takes a finding as JSON, or null if only the module is wanted, and the faulting thread's id. Returns JSON
// that lasts for a while, or null.
using Annotator = const char* (*)(const char* finding, u64 thread);

// Null withdraws it.
void set_annotator(Annotator annotator);
bool can_annotate();
// Also true once the interpreter has begun to end, when a daemon thread may still be at work.
bool was_set_up();

// What src/report/wording/tensors.h takes; empty if Python has no answer. Call it on the thread that
// launched the kernel, with none of our locks held. See `with_gil`.
std::string ask_about_tensors(const Finding& finding, bool is_in_graph);
// The same, for the module that is running.
std::string ask_about_module();

}  // namespace cuwhy::python
