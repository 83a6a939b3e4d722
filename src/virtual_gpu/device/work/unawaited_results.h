// Work writes pinned or managed memory some time after its call. Under `--checks streams`, this finds a host
// that uses those bytes before it has waited: between CUDA calls, their pages are protected.
#pragma once

#include <functional>

#include "virtual_gpu/device/work/order.h"
#include "virtual_gpu/device/work/touch.h"

namespace cuwhy::device {

void watch_results(const Work& work, Moment moment);
void forget_results(u64 allocation);
// The host is about to learn of progress in a way that we cannot follow.
void forget_all_results();

// At the start and the end of each CUDA call.
void uncover_results();
void cover_results();

// For a signal handler; needs no lock. True if the address was protected here, and the access may be
// repeated.
bool uncover_result(u64 address, const std::function<Stack()>& stack_of_access);

}  // namespace cuwhy::device
