// Checks of the pointers that a program hands to API calls. The caller adds the stack.
#pragma once

#include <optional>
#include <string_view>

#include "core/finding/finding.h"
#include "virtual_gpu/engine/fault.h"
#include "virtual_gpu/memory/address_space.h"

namespace cuwhy::checks {

// Nothing if the bytes lie inside one live allocation, of any kind. `actor` starts the message:
// "cudaMemcpy", "cublasSgemm (matrix A)". Mapped memory must be granted to one of `devices`, a bit for each.
std::optional<Finding> check_range(const memory::AddressSpace& memory, std::string_view actor,
                                   engine::AccessKind kind, u64 address, u64 size,
                                   u64 devices = memory::kAnyDevice);

// For an address that `call` cannot free: freed already, interior, unknown, or of the wrong kind.
Finding describe_bad_free(const memory::AddressSpace& memory, std::string_view call, u64 address);

}  // namespace cuwhy::checks
