#include "virtual_gpu/device/work/nan_origins.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "preload/python_frames/context.h"
#include "virtual_gpu/device/call_site.h"
#include "virtual_gpu/device/machine.h"
#include "virtual_gpu/device/work/special_floats.h"

namespace cuwhy::device {
namespace {

using SharedOrigin = std::shared_ptr<const NanOrigin>;

auto& origins = *new std::unordered_map<u64, SharedOrigin>;

std::span<const u8> span_of(const Touch& touch) {
  constexpr u64 kWord = 4;
  const u64 begin =
      touch.bytes.begin() - (touch.elements == Elements::Unknown ? touch.bytes.begin() % kWord : 0);
  return {touch.extent.data + begin, touch.bytes.end() - begin};
}

bool is_overwritten(const Touch& touch, const Work& work) {
  return std::ranges::any_of(work.touches, [&](const Touch& other) {
    return writes(other.use) && other.extent.address == touch.extent.address;
  });
}

SharedOrigin inherited(const Work& work) {
  if (origins.empty()) return nullptr;
  for (const Touch& touch : work.touches) {
    if (touch.use == Use::Write) continue;
    SharedOrigin origin = nan_origin(touch.extent.address);
    // The work may have read another part of the allocation. What it wrote too is no longer there to search.
    if (origin && (touch.bytes.end() == 0 || is_overwritten(touch, work) ||
                   holds_nan(span_of(touch), touch.elements))) {
      return origin;
    }
  }
  return nullptr;
}

std::string maker_of(const Work& work) {
  if (work.host_operator != nullptr || this_thread().work_site != nullptr) return work.title();
  const std::string name = python::current_operator().name;
  return name.empty() ? work.title() : fmt::format("`{}`", name.substr(name.rfind(':') + 1));
}

SharedOrigin new_origin(const Work& work) {
  const auto any_input = [&](auto holds) {
    return std::ranges::any_of(work.touches, [&](const Touch& touch) {
      return !is_overwritten(touch, work) && holds(span_of(touch), touch.elements);
    });
  };
  std::string story = "the NaN was in the data that was copied to the device";
  if (work.values != Values::FromHost) {
    story = any_input(holds_nan)
                ? "the NaN was first seen in an input of " + maker_of(work)
                : fmt::format("{} made the NaN{}", maker_of(work),
                              any_input(holds_infinity) ? ", from an input that holds an infinity" : "");
  }
  return std::make_shared<const NanOrigin>(NanOrigin{std::move(story), current_stack()});
}

}  // namespace

void follow_nans(const Work& work) {
  if (origins.empty() && (work.values == Values::Moved || !work.may_write_nan)) return;
  SharedOrigin origin = inherited(work);
  for (const Touch& touch : work.touches) {
    if (!writes(touch.use)) continue;
    const u64 allocation = touch.extent.address;
    const bool searchable = touch.bytes.end() != 0;
    const bool possible = origin || work.values != Values::Moved || origins.contains(allocation);
    if (possible && (searchable ? holds_nan(span_of(touch), touch.elements) : origin != nullptr)) {
      if (!origin && work.values != Values::Moved) origin = new_origin(work);
      if (origin) origins[allocation] = origin;
    } else if (touch.bytes.covers({0, touch.extent.size})) {
      forget_nans(allocation);
    }
  }
}

void forget_nans(u64 allocation) {
  if (!origins.empty()) origins.erase(allocation);
}

SharedOrigin nan_origin(u64 allocation) {
  const auto found = origins.find(allocation);
  return found == origins.end() ? nullptr : found->second;
}

}  // namespace cuwhy::device
