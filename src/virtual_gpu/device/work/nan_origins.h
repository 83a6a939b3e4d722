// Follows infinities and NaNs from allocation to allocation, to name the work that made the first one. Under
// `--checks nan`, one is reported when it has an effect: a program may make them and mask them out.
#pragma once

#include <optional>

#include "core/finding/finding.h"
#include "virtual_gpu/device/work/touch.h"

namespace cuwhy::device {

void follow_nans(const Work& work);
// Whether one that work only passes on matters: it may have an origin, or need one for `--checks nan`.
bool follows_passed_on_nans();
void forget_nans(u64 allocation);
// It asks Python, so none of our locks may be held.
void name_modules_of_new_origins();

// With a message, a trail and help.
std::optional<Finding> non_finite_story(u64 allocation);

void report_in_weight(u64 allocation);
void report_remaining();

}  // namespace cuwhy::device
