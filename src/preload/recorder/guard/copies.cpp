#include "preload/recorder/guard/copies.h"

#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <bit>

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

// Kernels over many tensors read their addresses from a table, which may outlive them.
void note_pointers(Recording& recording, const Copy& copy) {
  if (copy.from == 0 || copy.size > kLargestTable || copy.size % sizeof(u64) != 0) return;
  const auto [context, table] = slot_near(recording, copy.to);
  if (!table || slot_near(recording, copy.from).second) return;
  // The source may be any address, so Linux reads it for us.
  std::vector<u64> words(copy.size / sizeof(u64));
  const iovec to{words.data(), copy.size};
  const iovec from{std::bit_cast<void*>(copy.from), copy.size};
  if (process_vm_readv(getpid(), &to, 1, &from, 1, 0) != static_cast<ssize_t>(copy.size)) return;
  const std::scoped_lock lock(context->heap.mutex);
  if (copy.size == table->memory.size || table->pointees.size() > kLargestTable / sizeof(u64))
    table->pointees.clear();
  for (const u64 word : words) {
    if (const SharedSlot slot = context->heap.near(word)) table->pointees.push_back(slot);
  }
}

}  // namespace

void check_range(const Copy& copy) noexcept try {
  const auto& [function, to, from, size, stream] = copy;
  Recording* recording = size != 0 ? Recording::if_started() : nullptr;
  if (recording == nullptr || recording->is_frozen()) return;
  std::optional<Overrun> found = misuse_of(*recording, to, size, Overrun::Copy::Writes);
  if (!found) found = misuse_of(*recording, from, size, Overrun::Copy::Reads);
  if (!found) return note_pointers(*recording, copy);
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
