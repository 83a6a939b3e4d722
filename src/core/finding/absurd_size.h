// Allocations larger than any GPU, whether the virtual device refused them or a log tells of them.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "core/finding/finding.h"

namespace cuwhy {

inline constexpr u64 kAbsurdSize = u64{1} << 44;
inline constexpr u64 kLargestElement = 64;

enum class Precision : u8 { Exact, Rounded };

// "an address on the stack", or empty. The size is `multiple` times `address`.
using AddressNamer = std::function<std::string(u64 address, u64 multiple)>;

// Nothing unless the size is a negative number or a multiple of an address.
std::optional<Cause> corrupt_size(u64 size, Precision precision, const AddressNamer& what_lies_at);

Finding absurd_allocation(std::string message, const std::optional<Cause>& cause);

}  // namespace cuwhy
