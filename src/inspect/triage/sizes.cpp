#include "inspect/triage/sizes.h"

#include <fmt/core.h>

#include <cmath>
#include <optional>

#include "core/finding/absurd_size.h"
#include "core/support/text.h"
#include "inspect/triage/pattern.h"

namespace cuwhy::triage {
namespace {

// The bytes at the `#` of the first of the wordings that occurs.
std::optional<u64> figure(std::string_view text, std::initializer_list<std::string_view> wordings) {
  for (const std::string_view wording : wordings) {
    std::string expression(wording);
    expression.replace(expression.find('#'), 1,
                       R"([ *]*(\d[\d,]{0,30}(?:\.\d{1,9})?) ?([KMGTPE]?)(?:i?B|bytes)\**)");
    std::string number;
    std::string prefix;
    if (!Pattern(expression).is_in(text, &number, &prefix)) continue;
    std::erase(number, ',');
    const int steps = prefix.empty() ? 0 : static_cast<int>(std::string_view(" KMGTPE").find(prefix));
    const long double bytes = std::ldexp(std::stold(number), 10 * steps);
    return bytes >= 0x1p64L ? UINT64_MAX : static_cast<u64>(bytes);
  }
  return std::nullopt;
}

// Where Linux on x86-64 puts things. The wider a range, the fewer multiples of it mean anything.
std::string what_usually_lies_at(u64 address, u64 multiple) {
  const u64 top = address >> 32;
  if (top >= 0x7ffc && top <= 0x7fff) return "an address on the host's stack";
  if (multiple > 8 || (multiple & (multiple - 1)) != 0) return {};
  if (top >= 0x7f00 && top < 0x7ffc) return "an address of mapped host or device memory";
  return top >= 0x5555 && top <= 0x5655 ? "an address on the host's heap" : "";
}

Finding absurd(u64 size, std::string_view text) {
  // PyTorch no longer prints such a size.
  if (text.find("more than 1EB") != std::string_view::npos) {
    return absurd_allocation("an allocation asked for over 1 EB, more than any GPU has",
                             Cause{CauseId::CorruptSize, Confidence::Likely,
                                   "such a size is a negative or an uninitialised number"});
  }
  return absurd_allocation(fmt::format("an allocation asked for {}, more than any GPU has", byte_size(size)),
                           corrupt_size(size, Precision::Rounded, what_usually_lies_at));
}

void describe_shortage(Finding& finding, u64 size, std::string_view text) {
  const auto capacity = figure(text, {"# total capacity", "total capaci?ty of#", "Device limit *:#"});
  const auto free = figure(text, {"of which# is free", "# free"});
  const auto allocated = figure(text, {"# already allocated", "# is allocated by PyTorch"});
  const auto reserved = figure(text, {"# reserved in total"});
  u64 idle = figure(text, {"# is reserved by PyTorch but unallocated", "# cached"}).value_or(0);
  if (reserved && allocated && *reserved > *allocated) idle = *reserved - *allocated;

  finding.message = fmt::format("an allocation of {} did not fit on the GPU", byte_size(size));
  Cause cause{.id = CauseId::OutOfMemory,
              .confidence = Confidence::Likely,
              .evidence = {{.value = std::to_string(size)}}};
  if (!capacity || !free) return;
  const u64 accounted = *free + allocated.value_or(*capacity) + idle;
  if (size > *capacity) {
    cause.message = fmt::format("it alone is larger than the GPU's {}", byte_size(*capacity));
    finding.help = {"check the shapes on this line: a broadcast may have made the result larger than meant"};
  } else if (size < *free / 2) {
    cause.confidence = Confidence::Possible;
    cause.message = fmt::format("{} were free, so something else limits this process", byte_size(*free));
    finding.help = {
        "check for a memory fraction or a container's quota, and on Windows for free host memory"};
  } else if (accounted < *capacity / 2) {
    cause.message = fmt::format("{} of the GPU's {} are held outside this process's PyTorch",
                                byte_size(*capacity - accounted), byte_size(*capacity));
    finding.help = {"look for other processes in `nvidia-smi`, and check that each rank selects its own GPU"};
  } else if (idle > size && idle > *capacity / 8) {
    cause.message = fmt::format("PyTorch holds {} unused, but in pieces that are too small", byte_size(idle));
    finding.help = {
        "set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True, or before torch 2.1 max_split_size_mb:128"};
  } else {
    cause.message = fmt::format("only {} of the GPU's {} were free", byte_size(*free), byte_size(*capacity));
  }
  finding.causes = {cause};
  if (size > *capacity) {
    finding.causes.push_back(
        {.id = CauseId::CorruptSize, .message = "the size may come from an uninitialised value"});
  }
}

}  // namespace

void decode_size(Finding& finding, std::string_view text) {
  // Not the figures of the next rank's message.
  text = text.substr(0, text.find("CUDA out of memory", 1));
  const auto size =
      figure(text, {"(?i:tried|trying|failed) to allocate(?: more than)?#", "allocating#", "Requested *:#"});
  if (!size) return;
  if (*size < kAbsurdSize) return describe_shortage(finding, *size, text);
  finding = absurd(*size, text);
}

}  // namespace cuwhy::triage
