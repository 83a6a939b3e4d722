#include "preload/recorder/guard/copies.h"

#include <algorithm>

#include "core/support/clock.h"
#include "preload/recorder/batch_use.h"
#include "preload/recorder/batches.h"
#include "preload/recorder/faults.h"
#include "preload/recorder/guard/zone_checks.h"
#include "preload/recorder/sites.h"

namespace cuwhy::recorder {
namespace {

std::optional<Overrun> misuse_of(Recording& recording, u64 address, u64 size, Overrun::Copy side) {
  const auto [context, slot] = slot_near(recording, address);
  if (!slot) return std::nullopt;
  const std::scoped_lock lock(context->heap.mutex);
  const GuardedTensor tensor = describe(*slot);
  auto first = static_cast<i64>(address - tensor.address);
  // It wraps for a negative size, and the report's subtraction wraps back.
  auto last = static_cast<i64>(address - tensor.address + size - 1);
  if (tensor.freed == 0 && first < 0) {
    if (size > static_cast<u64>(-first)) last = -1;
  } else if (tensor.freed == 0) {
    const auto end = static_cast<i64>(tensor.size);
    if (first < end && size <= static_cast<u64>(end - first)) return std::nullopt;
    first = std::max(first, end);
  }
  return Overrun{.time = nanoseconds_now(), .tensor = tensor, .first = first, .last = last, .copy = side};
}

}  // namespace

void check_range(const Copy& copy) noexcept try {
  const auto& [function, to, from, size, stream] = copy;
  Recording* recording = size != 0 ? Recording::if_started() : nullptr;
  if (recording == nullptr || recording->is_frozen()) return;
  std::optional<Overrun> found = misuse_of(*recording, to, size, Overrun::Copy::Writes);
  if (!found) found = misuse_of(*recording, from, size, Overrun::Copy::Reads);
  if (!found) return;
  // An earlier overrun may be what has spoiled the size.
  look_for_evidence();
  found->launch.site = site_of(*recording, named_work(Kind::Library, function, 0));
  found->launch.step = step_of_tensor(*recording, 0, 0, 0);
  if (keep_overrun(*recording, *found)) {
    spill_batches(*recording);
    tell_of_evidence("a copy went outside its memory");
  }
} catch (const std::exception&) {
  return;
}

}  // namespace cuwhy::recorder
