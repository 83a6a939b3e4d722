#include "report/wording/tensors.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <nlohmann/json.hpp>

#include "core/finding/json.h"
#include "core/support/strings.h"
#include "report/wording/facts.h"

namespace cuwhy::wording {
namespace {

struct Tensor {
  explicit Tensor(const Json& json)
      : name(json.at("name")),
        kind(json.at("kind")),
        strides(value_text(json.at("strides"))),
        element_size(json.at("element_size")),
        elements(json.at("elements")),
        start(json.at("start")),
        span(json.at("span")),
        is_contiguous(json.at("is_contiguous")) {}

  std::string title() const {
    if (!name.empty()) return fmt::format("`{}`, {}", name, kind);
    return fmt::format("{} {} tensor", kind.starts_with("int") ? "an" : "a", kind);
  }

  std::string subject() const { return title() + (name.empty() ? "" : ","); }

  std::string name;  // Empty if no variable holds it.
  std::string kind;  // "float32[10, 4]".
  std::string strides;
  i64 element_size;
  i64 elements;
  i64 start;  // In bytes, within its storage.
  i64 span;
  bool is_contiguous;
};

void add_layout_cause(Finding& finding, std::string message, const char* remedy, bool leads) {
  if (leads) {
    for (Cause& cause : finding.causes) cause.confidence = Confidence::Possible;
  }
  finding.causes.insert(finding.causes.begin() + (leads ? 0 : 1),
                        {.id = CauseId::BadLayout,
                         .confidence = leads ? Confidence::Likely : Confidence::Possible,
                         .message = std::move(message)});
  finding.help.insert(leads ? finding.help.begin() : finding.help.end(), remedy);
}

// Otherwise a wide access is a vector. Only a C++ kernel's name tells its types.
bool takes_pointer_to(const std::string& kernel, i64 size) {
  static const std::array<std::vector<std::string>, 3> kScalars = {
      {{"short", "half", "Half", "bfloat16", "BFloat16"}, {"int", "float"}, {"long", "double"}}};
  return std::ranges::any_of(kScalars.at(std::bit_width(static_cast<u64>(size)) - 2),
                             [&](const std::string& type) {
                               return kernel.find(type + '*') != std::string::npos ||
                                      kernel.find(type + " const*") != std::string::npos;
                             });
}

void explain_width(Finding& finding, const Tensor& tensor, i64 offset, i64 size) {
  const bool is_whole = offset % size == 0 && offset >= tensor.start + tensor.span;
  // Then an access that is wider than one element is a vector of them.
  const bool indexes_its_elements =
      finding.access->buffer_elements == static_cast<u64>(tensor.span / tensor.element_size);
  if (!is_whole || indexes_its_elements || !takes_pointer_to(finding.kernel, size)) return;
  // A packed type such as half2 is wider than an element too, so a suspect value stays first.
  const bool has_suspect = !finding.causes.empty() && !finding.causes.front().evidence.empty() &&
                           finding.causes.front().confidence != Confidence::Possible;
  add_layout_cause(finding,
                   fmt::format("{} has {}-byte elements, but the kernel's access has {} bytes",
                               tensor.subject(), tensor.element_size, size),
                   "check the type that the kernel expects of this tensor", !has_suspect);
}

void explain_layout(Finding& finding, const Tensor& tensor) {
  constexpr i64 kWidestScalar = 8;
  const auto size = static_cast<i64>(finding.access->size);
  const i64 offset = finding.access->offset.value_or(0);
  if (finding.code == Code::Misaligned && tensor.start % size != 0) {
    finding.notes.push_back(
        fmt::format("this tensor is a view that starts {} bytes into its storage", tensor.start));
  }
  if (finding.code != Code::OutOfBounds || offset <= 0) return;
  if (!tensor.is_contiguous) {
    if (offset >= tensor.start + tensor.elements * tensor.element_size) return;
    add_layout_cause(finding,
                     fmt::format("{} has strides {}, but the kernel seems to take it for contiguous",
                                 tensor.subject(), tensor.strides),
                     "pass `tensor.contiguous()`", true);
  } else if (tensor.element_size < size && size <= kWidestScalar &&
             offset < tensor.start + tensor.elements * size) {
    explain_width(finding, tensor, offset, size);
  }
}

void name_accessed(Finding& finding, const Tensor& tensor) {
  if (const std::string& allocation = finding.access->object; !allocation.empty()) {
    replace_all(finding.message, allocation, tensor.title());
    replace_all(finding.memory, allocation, fmt::format("{}, in {}", tensor.title(), allocation));
  }
  // PyTorch's own kernels know of strides and types.
  if (!finding.operator_name.starts_with("aten::")) explain_layout(finding, tensor);
}

void blame_cpu_tensor(Finding& finding, const Tensor& tensor) {
  finding.causes = {
      {.id = CauseId::WrongDevice,
       .confidence = Confidence::Proved,
       .message = tensor.subject() + " is on the CPU",
       .evidence = {{.tensor = tensor.name.empty() ? tensor.kind : tensor.name, .value = "cpu"}}}};
}

std::string element_of(const Evidence& evidence) {
  return evidence.tensor + (evidence.index.empty() ? "" : value_text(evidence.index));
}

void name_loaded(Finding& finding, const Json& loaded) {
  Cause& cause = finding.causes.at(loaded.at("cause"));
  Evidence& evidence = cause.evidence.at(loaded.at("evidence"));
  const std::string before = element_of(evidence);
  if (const std::string name = loaded.at("name"); !name.empty()) evidence.tensor = name;
  loaded.at("index").get_to(evidence.index);
  // The kernel's arithmetic names the value too.
  for (Cause& each : finding.causes) {
    if (!before.empty() && (&each == &cause || each.id == CauseId::KernelBug))
      replace_all(each.message, before, element_of(evidence));
  }
  if (!loaded.contains("origin")) return;
  Json merged = evidence;
  merged.update(loaded["origin"]);
  merged.get_to(evidence);
  if (finding.trail.empty()) loaded.at("trail").get_to(finding.trail);
  for (const Json& note : loaded.at("notes")) finding.notes.push_back(note);
}

void blame_empty_tensor(Finding& finding, const Tensor& tensor) {
  finding.causes = {{.id = CauseId::EmptyInput,
                     .confidence = Confidence::Likely,
                     .message = tensor.subject() + " is empty, so its pointer is null",
                     .evidence = {{.tensor = tensor.name, .value = tensor.kind}}}};
  finding.help = {"skip the launch if this tensor is empty, or let the kernel test its size before it reads"};
}

Finding with_tensors(Finding finding, const Json& answer) {
  for (const Json& loaded : answer.at("loaded")) name_loaded(finding, loaded);
  if (finding.access && answer.contains("accessed")) name_accessed(finding, Tensor(answer["accessed"]));
  if (answer.contains("on_cpu")) blame_cpu_tensor(finding, Tensor(answer["on_cpu"]));
  const Stack source = answer.at("source");
  finding.stack.insert(finding.stack.begin(), source.begin(), source.end());
  if (answer.contains("empty")) blame_empty_tensor(finding, Tensor(answer["empty"]));
  if (answer.contains("module"))
    finding.notes.insert(finding.notes.begin(), "the kernel was launched by " + value_text(answer["module"]));
  return finding;
}

}  // namespace

void name_tensors(Finding& finding, std::string_view answer) {
  if (answer.empty()) return;
  try {
    Json facts = Json::parse(answer);
    word_facts(facts);
    finding = with_tensors(finding, facts);
  } catch (const std::exception& failure) {
    finding.notes.push_back(fmt::format("its tensors could not be named: {}", failure.what()));
  }
}

}  // namespace cuwhy::wording
