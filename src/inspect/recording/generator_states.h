#pragma once

#include <string_view>

#include "core/finding/json.h"

namespace cuwhy::recorder {

// A ring has the states of Python's and NumPy's generators as pieces of a batch's data, and a bundle has them
// in its manifest. One that `data` lacks is left out. Throws if the manifest is damaged.
void spell_out_states(Json& generators, std::string_view data);

}  // namespace cuwhy::recorder
