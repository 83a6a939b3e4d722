// Jupyter's .ipynb files.
#pragma once

#include "inspect/triage/input.h"

namespace cuwhy::triage {

bool is_notebook(std::string_view head);

// Gives what the cells printed and raised, but not their code and prose, which may speak of other errors.
Result<> read_notebook(const Source& json, const Sink& sink);

}  // namespace cuwhy::triage
