#include "core/finding/catalogue.h"

namespace cuwhy {

std::string_view name_of(Code code) { return kCodeNames.at(static_cast<size_t>(code)); }

std::string_view name_of(CauseId cause) { return kCauseNames.at(static_cast<size_t>(cause)); }

}  // namespace cuwhy
