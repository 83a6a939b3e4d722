#include "report/wording/non_finite.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/support/text.h"

namespace cuwhy::wording {
namespace {

std::string short_name(const Step& step) {
  const std::string name = step.operator_name.substr(step.operator_name.rfind(':') + 1);
  return name.substr(0, name.find('.'));
}

std::string maker_of(const Step& step) {
  return step.operator_name.empty() ? fmt::format("kernel `{}`", short_function_name(step.kernel))
                                    : fmt::format("`{}`", short_name(step));
}

std::string place_of(const NonFiniteStep& made) {
  const auto is_optimiser = [](const Frame& frame) {
    return frame.location.file.find("/optim/") != std::string::npos;
  };
  if (made.is_backward) return " in the backward pass";
  if (!made.step.module.empty()) return " in " + made.step.module;
  return std::ranges::any_of(made.step.stack, is_optimiser) ? " in the optimiser's step" : "";
}

// These have a pole, so their infinity need not be an overflow.
bool has_pole(const Step& step) {
  constexpr std::array kParts = {"div",   "log",   "reciprocal", "rsqrt", "pow",
                                 "atanh", "gamma", "erfinv",     "norm"};
  const std::string name = short_name(step);
  return name.empty() ||
         std::ranges::any_of(kParts, [&](const char* part) { return name.find(part) != std::string::npos; });
}

bool is_power(const Step& step) { return short_name(step) == "pow" || short_name(step).ends_with("norm"); }

void tell_of_infinity(const NonFiniteStep& made, Finding& story) {
  const std::string type = made.type.empty() ? "" : " in " + made.type;
  if (made.is_from_host) {
    story.message = "an infinity was in the data that was copied to the device";
  } else if (has_pole(made.step) && (made.type != "float16" || !is_power(made.step))) {
    story.message = fmt::format("{} made the first infinity{}{}", maker_of(made.step), type, place_of(made));
  } else if (made.type != "float16") {
    story.message = fmt::format("{} overflowed{}{}", maker_of(made.step), type, place_of(made));
  } else {
    story.message = fmt::format("a float16 overflow: {} passed 65504{}", maker_of(made.step), place_of(made));
    story.help = {"use bfloat16, or keep this part in float32"};
  }
}

std::vector<std::string> help_for_nan(const NonFiniteStep& made) {
  const std::string name = short_name(made.step);
  if (made.was_given_nan) return {};
  if (name.ends_with("softmax") && made.was_given_infinity)
    return {"a row that is masked whole gives NaN: leave one place unmasked"};
  if ((name.starts_with("nll_loss") || name == "cross_entropy_loss") && !made.was_given_infinity)
    return {"the mean is 0 / 0 if all of a batch's labels are ignored"};
  if (made.type == "float16" && place_of(made).ends_with("step"))
    return {"the optimiser's `eps` is 0 in float16: keep the weights in float32, and use autocast"};
  return {};
}

}  // namespace

Finding non_finite_story(const NonFiniteStep& last, const NonFiniteStep* infinity) {
  Finding story{.code = Code::NotFinite, .trail = {last.step}};
  if (infinity != nullptr) {
    tell_of_infinity(*infinity, story);
    story.message += fmt::format("; {} made a NaN of it", maker_of(last.step));
    story.trail.push_back(infinity->step);
  } else if (last.step.value != "nan") {
    tell_of_infinity(last, story);
  } else if (last.is_from_host) {
    story.message = "the NaN was in the data that was copied to the device";
  } else if (last.was_given_nan) {
    story.message =
        fmt::format("the NaN was first seen in an input of {}{}", maker_of(last.step), place_of(last));
  } else {
    story.message =
        fmt::format("{} made the NaN{}{}{}", maker_of(last.step), last.type.empty() ? "" : " in " + last.type,
                    place_of(last), last.was_given_infinity ? ", from an input that holds an infinity" : "");
  }
  if ((infinity != nullptr ? *infinity : last).is_from_host) story.phase = "loading";
  if (infinity == nullptr && last.step.value == "nan") story.help = help_for_nan(last);
  return story;
}

}  // namespace cuwhy::wording
