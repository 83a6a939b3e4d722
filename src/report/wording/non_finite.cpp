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
  } else if (made.was_given_infinity) {
    story.message =
        fmt::format("the infinity was first seen in an input of {}{}", maker_of(made.step), place_of(made));
  } else if (has_pole(made.step) && (made.type != "float16" || !is_power(made.step))) {
    story.message = fmt::format("{} made the first infinity{}{}", maker_of(made.step), type, place_of(made));
  } else if (made.type != "float16") {
    story.message = fmt::format("{} overflowed{}{}", maker_of(made.step), type, place_of(made));
  } else {
    story.message = fmt::format("a float16 overflow: {} passed 65504{}", maker_of(made.step), place_of(made));
    story.help = {"use bfloat16, or keep this part in float32"};
  }
}

// The one way in which an operator makes a NaN of finite values.
struct Domain {
  std::string_view names;
  const char* reason;
  const char* help;
};

constexpr std::array kDomains = {
    Domain{" log log2 log10 sqrt rsqrt ", "was given a negative value",
           "if that is a rounding error, clamp the input to a small positive value; otherwise look at what "
           "computes it"},
    Domain{" log1p ", "was given a value below -1", nullptr},
    Domain{" acos asin atanh erfinv ", "was given a value outside -1 to 1",
           "if that is a rounding error, clamp the input to just inside that range"},
    Domain{" div addcdiv ", "divided 0 by 0", "keep the divisor from 0, as with `clamp(min=eps)`"},
    Domain{" pow ", "raised a negative value to a power that is not whole", nullptr},
    Domain{" fmod remainder ", "was given a divisor of 0", nullptr},
};

const Domain* domain_left_by(const NonFiniteStep& made) {
  if (made.step.value != "nan" || made.was_given_infinity || made.is_from_host) return nullptr;
  std::string name = short_name(made.step);
  // In place, the input is gone, and an infinite one would have made the same NaN.
  if (name.ends_with("div_") || name == "fmod_" || name == "remainder_") return nullptr;
  if (name.ends_with('_')) name.pop_back();
  const auto* found = std::ranges::find_if(
      kDomains, [&](const Domain& domain) { return domain.names.find(" " + name + " ") != name.npos; });
  return found != kDomains.end() ? found : nullptr;
}

std::vector<std::string> help_for_nan(const NonFiniteStep& made) {
  const std::string name = short_name(made.step);
  if (made.was_given_nan) return {};
  if (name.ends_with("softmax") && made.was_given_mask)
    return {"a row that is masked whole gives NaN: leave one place unmasked"};
  if ((name.starts_with("nll_loss") || name == "cross_entropy_loss") && !made.was_given_infinity)
    return {"the mean is 0 / 0 if all of a batch's labels are ignored"};
  if (made.type == "float16" && place_of(made).ends_with("step"))
    return {"the optimiser's `eps` is 0 in float16: keep the weights in float32, and use autocast"};
  // In the backward pass, the operator is not one that the program has written.
  const Domain* domain = made.is_backward ? nullptr : domain_left_by(made);
  if (domain != nullptr && domain->help != nullptr) return {domain->help};
  return {};
}

}  // namespace

std::string reason_for(const NonFiniteStep& made) {
  const Domain* domain = domain_left_by(made);
  return domain != nullptr ? fmt::format("{} {}", maker_of(made.step), domain->reason) : "";
}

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
