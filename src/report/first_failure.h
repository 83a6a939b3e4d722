// When one process of a job fails, the others follow. This finds the one that began it.
#pragma once

#include <optional>
#include <vector>

#include "report/journals.h"
#include "report/report.h"

namespace cuwhy::report {

// For a program that failed, once its findings are located. Nothing if no process said anything of it.
std::optional<Failure> first_failure(const std::vector<Journal>& journals);

}  // namespace cuwhy::report
