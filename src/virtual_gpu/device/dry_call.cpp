#include "virtual_gpu/device/dry_call.h"

#include <algorithm>
#include <memory>
#include <unordered_map>

#include "virtual_gpu/device/machine.h"

namespace cuwhy::device {
namespace {

struct DryCall {
  DryOutcome outcome;
  std::unordered_map<u64, u64> allocations;
  DryCall* outer = nullptr;
};

thread_local DryCall* current = nullptr;

}  // namespace

void begin_dry_call(DryFrom from) {
  current = new DryCall{.outcome = {.is_dry = from == DryFrom::Start}, .outer = current};
}

DryOutcome end_dry_call() {
  const std::unique_ptr<DryCall> ended(current);
  current = ended->outer;
  if (ended->outcome.stopped) this_thread().last_error = Status::Success;
  return ended->outcome;
}

bool is_dry() { return current != nullptr && current->outcome.is_dry; }

bool may_turn_dry() { return current != nullptr && !current->outcome.is_dry; }

void turn_dry() { current->outcome.is_dry = true; }

Status stop_dry_call() {
  current->outcome.stopped = true;
  return Status::NotSupported;
}

Status wait_in_dry_call() {
  current->outcome.waits = true;
  return Status::Success;
}

void note_dry_allocation(u64 address, u64 size) {
  if (!is_dry()) return;
  current->allocations[address] = size;
  DryOutcome& outcome = current->outcome;
  outcome.kept_bytes += size;
  outcome.peak_bytes = std::max(outcome.peak_bytes, outcome.kept_bytes);
}

void note_dry_free(u64 address) {
  if (!is_dry()) return;
  if (const auto own = current->allocations.extract(address)) current->outcome.kept_bytes -= own.mapped();
}

u64 dry_allocation_size(u64 address) {
  const auto own = current->allocations.find(address);
  return own == current->allocations.end() ? 0 : own->second;
}

}  // namespace cuwhy::device
