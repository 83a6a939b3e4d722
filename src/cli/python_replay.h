#pragma once

#include "report/report.h"
#include "virtual_gpu/bundle/file.h"

namespace cuwhy::cli {

// Tests preconditions on what a bundle holds, in a Python with PyTorch. `module` is ours, and has a `replay`.
Result<report::Report> replay_in_python(bundle::Contents contents, session::Options options,
                                        const std::string& python, const char* module);

}  // namespace cuwhy::cli
