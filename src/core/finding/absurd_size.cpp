#include "core/finding/absurd_size.h"

#include <fmt/core.h>

namespace cuwhy {

std::optional<Cause> corrupt_size(u64 size, Precision precision, const AddressNamer& what_lies_at) {
  const bool exact = precision == Precision::Exact;
  Cause cause{.id = CauseId::CorruptSize, .confidence = Confidence::Likely};
  if (const auto negative = static_cast<i64>(size); negative < 0 && -size < kAbsurdSize) {
    cause.message = "the size is a negative number, read as unsigned";
    if (!exact) return cause;
    cause.message = fmt::format("the size is the negative number {}, read as unsigned", negative);
    cause.evidence = {{.value = std::to_string(negative)}};
    return cause;
  }
  for (u64 element = 1; element <= kLargestElement; ++element) {
    // Allocators round sizes up.
    if (exact && size % element != 0 && size % 256 != 0) continue;
    const std::string what = what_lies_at(size / element, element);
    if (what.empty()) continue;
    const std::string times = element == 1 ? "" : fmt::format("{} x ", element);
    // A log gives hundredths of a GiB, which leaves the last six digits open.
    const std::string address =
        exact ? fmt::format("{:#x}", size / element) : fmt::format("{:#x}......", size / element >> 24);
    cause.message = fmt::format("the size is {}{}, {}", times, address, what);
    cause.evidence = {{.value = std::to_string(size)}};
    return cause;
  }
  return std::nullopt;
}

Finding absurd_allocation(std::string message, const std::optional<Cause>& cause) {
  Finding finding{.code = Code::AbsurdAllocation, .message = std::move(message)};
  if (cause) {
    finding.causes = {*cause};
    finding.notes = {"this is no shortage of memory, and a smaller batch will not help"};
    finding.help = {
        "find where the size is computed: a pointer or a negative number has taken a count's place",
        "if that is in an extension whose source looks right, rebuild it with the CUDA version that the rest "
        "of the program was built for; `cuwhy doctor` compares them"};
    return finding;
  }
  finding.causes = {
      {.id = CauseId::CorruptSize, .message = "the size may come from an uninitialised or overflowed value"},
      {.id = CauseId::OutOfMemory, .message = "two large shapes may have been multiplied or broadcast"}};
  finding.help = {"print the sizes that this one is computed from"};
  return finding;
}

}  // namespace cuwhy
