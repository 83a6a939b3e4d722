// Finds out whether a host operator's results are finite, on the threads that computed them.
#pragma once

#include <span>

#include "virtual_gpu/device/work/touch.h"

namespace cuwhy::device {

// As torch_parallel_for. PyTorch's threads spin after each operator, so our own would have to compete with
// them.
using ParallelFor = i32 (*)(i64 begin, i64 end, i64 grain, void (*visit)(i64, i64, void*), void* context);
void use_team(ParallelFor parallel_for);

bool holds_non_finite(std::span<const u8> values, Elements elements);
// Tells the same of what it has copied.
bool copy_and_search(u8* target, std::span<const u8> values, Elements elements);

// Plain arithmetic raises a processor's flag when it makes an infinity or a NaN, which spares the search.
void watch_float_flags();
void ignore_float_flags();
// False unless they are watched.
bool flags_stayed_clear();

}  // namespace cuwhy::device
