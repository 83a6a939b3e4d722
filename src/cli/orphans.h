// The processes that a command has left running, and that cuwhy has adopted.
#pragma once

#include <optional>
#include <string>

namespace cuwhy::cli {

// Such as "`python` (process 4242)". Nothing if all are known helpers, which give a GPU no work.
std::optional<std::string> orphan_that_may_use_the_gpu();

}  // namespace cuwhy::cli
