// Says why an access to a reserved range of addresses fails.
#pragma once

#include <optional>
#include <string>

#include "virtual_gpu/checks/placement.h"

namespace cuwhy::checks {

// Nothing if one of `devices`, a bit for each, may use every byte in this way. `owner` is a live reservation.
std::optional<Finding> check_reserved(const memory::Allocation& owner, const std::string& actor,
                                      engine::AccessKind kind, u64 address, u64 size, u64 devices);

}  // namespace cuwhy::checks
