#include "virtual_gpu/device/work/nan_origins.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <unordered_map>
#include <utility>

#include "core/session/journal.h"
#include "core/session/options.h"
#include "core/support/text.h"
#include "preload/python_frames/annotate.h"
#include "preload/python_frames/context.h"
#include "preload/python_frames/forward_lines.h"
#include "report/wording/facts.h"
#include "report/wording/non_finite.h"
#include "virtual_gpu/device/machine.h"
#include "virtual_gpu/device/work/host_team.h"
#include "virtual_gpu/device/work/special_floats.h"
#include "virtual_gpu/device/work/writers.h"

namespace cuwhy::device {
namespace {

struct Origin {
  Special value = Special::None;
  wording::NonFiniteStep made;
  std::shared_ptr<Origin> infinity;  // From which this NaN was made.
  bool is_expected = false;          // By a GradScaler, which skips the step.
  bool is_reported = false;

  Origin& first() { return infinity ? *infinity : *this; }
};

using SharedOrigin = std::shared_ptr<Origin>;

struct Holding {
  SharedOrigin origin;
  Elements elements{};
};

auto& holdings = *new std::unordered_map<u64, Holding>;
thread_local std::vector<SharedOrigin> without_module;

bool is_checked() { return session::options().checks.has(session::Check::Nan); }

bool is_named(const Work& work, std::initializer_list<std::string_view> parts) {
  const std::string_view name = work.kernel != nullptr          ? work.kernel
                                : work.host_operator != nullptr ? work.host_operator
                                                                : "";
  return std::ranges::any_of(parts, [&](std::string_view part) { return name.find(part) != name.npos; });
}

Worst worst_of(const Touch& touch, std::optional<Elements> otherwise = {}) {
  // A host operator with a finite result does not tell its arguments' types.
  const Elements elements = touch.elements <= Elements::NoFloats && otherwise ? *otherwise : touch.elements;
  constexpr u64 kWord = 4;
  const u64 begin = touch.bytes.begin() - (elements == Elements::Unknown ? touch.bytes.begin() % kWord : 0);
  return worst_in({touch.extent.data + begin, touch.bytes.end() - begin}, elements);
}

Worst worst_written(const Work& work, const Touch& touch) {
  const std::span<const u8> bytes(touch.extent.data + touch.bytes.begin(),
                                  touch.extent.data + touch.bytes.end());
  return work.host_operator != nullptr && !holds_non_finite(bytes, touch.elements) ? Worst{}
                                                                                   : worst_of(touch);
}

bool is_overwritten(const Touch& touch, const Work& work) {
  return std::ranges::any_of(work.touches, [&](const Touch& other) {
    return writes(other.use) && other.extent.address == touch.extent.address;
  });
}

// Those of the values that the work has read, the worst first.
std::vector<SharedOrigin> inherited(const Work& work) {
  std::vector<SharedOrigin> origins;
  for (const Touch& touch : work.touches) {
    const auto found = touch.use == Use::Write ? holdings.end() : holdings.find(touch.extent.address);
    // The work may have read another part of the allocation. What it wrote too is no longer there to search.
    if (found != holdings.end() && (touch.bytes.end() == 0 || is_overwritten(touch, work) ||
                                    worst_of(touch, found->second.elements).value != Special::None))
      origins.push_back(found->second.origin);
  }
  std::ranges::stable_sort(origins, std::ranges::greater{}, &Origin::value);
  return origins;
}

Special worst_input(const Work& work, size_t first = 0) {
  Special worst = work.has_infinite_scalar ? Special::Infinity : Special::None;
  for (const Touch& touch : std::span(work.touches).subspan(first)) {
    if (!is_overwritten(touch, work)) worst = std::max(worst, worst_of(touch).value);
  }
  return worst;
}

// Whether the work can turn the minus infinity that it was given into plus infinity.
bool may_flip_sign(const Work& work) {
  // Their first argument is only added.
  if (work.host_operator != nullptr && is_named(work, {"addmm", "baddbmm"}))
    return worst_input(work, 1) != Special::None;
  return is_named(work, {"mm", "mul", "Mul", "div", "Div", "conv"});
}

wording::NonFiniteStep describe(const Work& work, Worst made) {
  constexpr std::array kValues = {"", "-inf", "inf", "nan"};
  constexpr std::array kTypes = {"", "", "float16", "bfloat16", "float32", "float64"};
  wording::NonFiniteStep described{.step = {.value = kValues.at(static_cast<size_t>(made.value))},
                                   .type = kTypes.at(static_cast<size_t>(made.elements)),
                                   .is_from_host = work.values == Values::FromHost,
                                   .is_backward = python::forward_stack() != nullptr};
  Step& step = described.step;
  if (const SharedStack stack = stack_of_step()) step.stack = *stack;
  if (work.host_operator != nullptr) {
    step.operator_name = work.host_operator;
  } else if (this_thread().work_site == nullptr) {
    step.operator_name = python::current_operator().name;
  }
  if (step.operator_name.empty() && work.kernel != nullptr) step.kernel = demangle(work.kernel);
  if (step.operator_name.empty() && work.kernel == nullptr) step.operator_name = work.call;
  return described;
}

// Null for an infinity that the program has asked for.
SharedOrigin new_origin(const Work& work, Worst made, const SharedOrigin& before) {
  if (work.values == Values::Moved || (before && before->first().is_expected)) return nullptr;
  const Special given = worst_input(work);
  bool overflows = false;
  if (made.value != Special::Nan) {
    const bool sets_constants =
        is_named(work, {"fill", "where", "scatter", "pad", "clamp", "threshold", "put"}) &&
        work.kernel == nullptr;
    if (work.values == Values::FromHost ? made.value != Special::Infinity
                                        : given != Special::None || sets_constants) {
      // A mask holds minus infinity. Plus infinity beside it is an overflow, or shows that it was no mask.
      if (given != Special::MinusInfinity || made.value != Special::Infinity || sets_constants ||
          is_named(work, {"neg", "abs", "sub", "norm", "pow"}))
        return nullptr;
      overflows = !may_flip_sign(work);
      if (!overflows && before) return nullptr;
    }
  }
  const auto origin = std::make_shared<Origin>(Origin{made.value, describe(work, made)});
  if (made.value == Special::Nan) origin->infinity = before;
  origin->made.was_given_nan = given == Special::Nan && work.values != Values::FromHost;
  origin->made.was_given_infinity = given != Special::None && !overflows;
  origin->made.was_given_mask = given == Special::MinusInfinity;
  if (this_thread().work_site == nullptr) without_module.push_back(origin);
  return origin;
}

Finding story_of(const Origin& origin) {
  return wording::non_finite_story(origin.made, origin.infinity ? &origin.infinity->made : nullptr);
}

void report(Origin& origin, const char* effect, bool is_in_weight = false) {
  // Programs mean minus infinity as a mask or a logarithm of 0, and infinities in their data as bounds.
  const Step& maker = origin.made.step;
  const bool may_mean_minus =
      !is_in_weight || (maker.operator_name + maker.kernel).find("log") != std::string::npos;
  const bool may_be_meant = (origin.value == Special::MinusInfinity && may_mean_minus) ||
                            (origin.value != Special::Nan && origin.made.is_from_host);
  if (may_be_meant || std::exchange(origin.first().is_reported, true)) return;
  Finding finding = story_of(origin);
  finding.stack = origin.first().made.step.stack;
  finding.phase = origin.first().made.is_backward ? "backward" : "forward";
  const std::string reason = wording::reason_for(origin.first().made);
  const char* value = origin.value == Special::Nan ? "the NaN" : "the infinity";
  finding.causes = {{.id = CauseId::ValueOutOfDomain,
                     .confidence = Confidence::Proved,
                     .message = reason + (reason.empty() ? "" : ", and ") + value + " " + effect,
                     .evidence = {{.value = origin.made.step.value}}}};
  session::log(finding);
}

void check_effects(const Work& work, const std::vector<SharedOrigin>& read) {
  const bool leaves = work.kernel == nullptr && std::ranges::none_of(work.touches, [](const Touch& touch) {
                        return writes(touch.use) && touch.extent.kind == memory::Kind::Device;
                      });
  for (const SharedOrigin& origin : read) {
    if (is_named(work, {"non_finite_check"})) origin->first().is_expected = origin->first().made.is_backward;
    if (origin->first().is_expected) continue;
    if (leaves) report(*origin, "reached a result that the program read");
    if (origin->value == Special::Nan && is_named(work, {"argmax", "ArgMax", "topk", "TopK"}))
      report(*origin, "decided which element was chosen");
  }
}

}  // namespace

void follow_nans(const Work& work) {
  if (holdings.empty() && (work.values == Values::Moved || !work.may_write_nan)) return;
  const std::vector<SharedOrigin> read = inherited(work);
  if (is_checked()) check_effects(work, read);
  const SharedOrigin before = read.empty() ? nullptr : read.front();
  for (const Touch& touch : work.touches) {
    if (!writes(touch.use)) continue;
    const u64 allocation = touch.extent.address;
    if (!before && work.values == Values::Moved && !holdings.contains(allocation)) continue;
    const Worst made =
        touch.bytes.end() != 0 ? worst_written(work, touch) : Worst{before ? before->value : Special::None};
    if (made.value == Special::None) {
      if (touch.bytes.covers({0, touch.extent.size})) forget_nans(allocation);
      continue;
    }
    SharedOrigin origin = before && before->value >= made.value ? before : new_origin(work, made, before);
    if (origin || before) holdings[allocation] = {origin ? origin : before, made.elements};
  }
}

bool follows_passed_on_nans() { return !holdings.empty() || is_checked(); }

void forget_nans(u64 allocation) {
  if (!holdings.empty()) holdings.erase(allocation);
}

void name_modules_of_new_origins() {
  if (without_module.empty()) return;
  const std::vector<SharedOrigin> origins = std::exchange(without_module, {});
  const Result<std::string> answer = wording::word_json(python::ask_about_module());
  const std::string module = answer ? Json::parse(*answer).value("module", "") : "";
  const std::lock_guard lock(machine().mutex);
  for (const SharedOrigin& origin : origins) origin->made.step.module = module;
}

std::optional<Finding> non_finite_story(u64 allocation) {
  const auto found = holdings.find(allocation);
  if (found == holdings.end()) return std::nullopt;
  found->second.origin->first().is_reported = true;
  return story_of(*found->second.origin);
}

void report_in_weight(u64 allocation) {
  if (const auto found = holdings.find(allocation); found != holdings.end())
    report(*found->second.origin, "reached a weight in the optimiser's step", true);
}

void report_remaining() {
  for (const auto& [allocation, holding] : holdings) {
    if (holding.origin->value == Special::Nan && !holding.origin->first().is_expected)
      report(*holding.origin, "was still in a tensor when the program ended");
  }
}

}  // namespace cuwhy::device
