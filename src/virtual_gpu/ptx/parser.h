// From PTX text to its syntax.
#pragma once

#include "core/support/result.h"
#include "virtual_gpu/ptx/syntax.h"

namespace cuwhy::ptx {

inline constexpr u32 kDeepestNesting = 64;
inline constexpr u32 kMostRegisters = 1 << 22;
inline constexpr u64 kLargestVariable = u64{1} << 38;

Result<Index> index_module(std::string_view text);
Result<Function> parse_function(std::string_view text);
Result<std::vector<InitialValue>> parse_initializer(std::string_view text);

}  // namespace cuwhy::ptx
