// Pieces that the findings about labels share.
#pragma once

#include <string>
#include <vector>

#include "inspect/data/plan.h"

namespace cuwhy::data {

Finding bad_label(Severity severity, std::string message, std::optional<Location> place = {});

// "pixel", "annotation" or "object".
std::string_view unit_of(const LabelSet& set);

// "1,204 pixels".
std::string amount(u64 count, std::string_view noun);

// "3 (`wall`)", or "3".
std::string named(std::string number, const std::string& name);

}  // namespace cuwhy::data
