#include "virtual_gpu/device/host_operators.h"

#include <fmt/core.h>

#include <utility>

#include "virtual_gpu/device/allocation.h"
#include "virtual_gpu/device/capture.h"
#include "virtual_gpu/device/dry_call.h"
#include "virtual_gpu/device/like_hardware.h"
#include "virtual_gpu/device/machine.h"
#include "virtual_gpu/device/scanning.h"
#include "virtual_gpu/device/scheduler.h"
#include "virtual_gpu/device/work/host_team.h"
#include "virtual_gpu/device/work/pinned_sources.h"
#include "virtual_gpu/device/work/written.h"

namespace cuwhy::device {

memory::Extent settled_extent(u64 address) {
  if (in_forked_child()) return {};
  const std::lock_guard lock(machine().mutex);
  if (!busy_streams().empty()) wait_for_device(machine().memory.extent_at(address).device);
  return machine().memory.extent_at(address);
}

const memory::AddressSpace& address_space() { return machine().memory; }

Mode thread_mode() {
  if (is_dry()) return Mode::Dry;
  return is_any_stream_capturing() && !in_forked_child() ? Mode::Capturing : Mode::Eager;
}

void raise_fault(int device, int cuda_error) {
  if (in_forked_child()) return;
  const std::lock_guard lock(machine().mutex);
  if (static_cast<size_t>(device) < machine().gpus.size())
    keep_fault(device, static_cast<Status>(cuda_error));
}

void note_host_work(const HostWork& work) {
  if (in_forked_child()) return;
  std::unique_lock lock(machine().mutex);
  const int current_device = std::exchange(this_thread().device, work.device);
  const SharedStream stream = find_stream(work.stream);
  this_thread().device = current_device;
  if (!stream) return;
  const Call call(work.name, Needs::Nothing);
  Executing executing(*stream);
  executing.work = {.host_operator = work.name,
                    .values = work.from_host ? Values::FromHost : Values::Computed,
                    .may_write_nan = work.may_write_nan && !flags_stayed_clear(),
                    .has_infinite_scalar = work.has_infinite_scalar};
  ignore_float_flags();
  std::vector<Axis> axes;
  for (const u64* at = work.tensors; at < work.tensors + work.length; at += 5 + 2 * axes.size()) {
    axes.resize(at[4]);
    for (size_t axis = 0; axis < axes.size(); ++axis)
      axes[axis] = {at[5 + axis], at[5 + axes.size() + axis] * at[1]};
    if (static_cast<Use>(at[3]) == Use::Read && work.reading == HostWork::Reading::Multiplied) {
      note_multiplied(fmt::format("`{}`", work.name), at[0], at[1], axes);
    }
    note_touch(at[0], at[1], axes, static_cast<Use>(at[3]), static_cast<Elements>(at[2]));
    if (work.reading == HostWork::Reading::Returned) note_returned(at[0], at[1], axes);
  }
  executing.conclude();
  if (work.host_waits) host_waits_for(clock_of(*stream));
  lock.unlock();
  name_modules_of_new_origins();
}

void watch_next_operator() {
  std::unique_lock lock(machine().mutex);
  // No flag tells of a NaN that is only passed on.
  if (follows_passed_on_nans()) return;
  lock.unlock();
  watch_float_flags();
}

Status take_pending_error() {
  const Status status = std::exchange(this_thread().last_error, Status::Success);
  recall_refusal(status);
  return status;
}

void note_written_by_host(u64 address, u64 size) {
  if (in_forked_child()) return;
  const std::lock_guard lock(machine().mutex);
  note_written(address, size, {});
}

bool fill_fresh(u64 address, std::span<const u8> values, Elements elements) {
  return copy_and_search(machine().memory.extent_at(address).bytes_at(address, 0), values, elements);
}

bool take_over(u64 address, std::span<u8> values, std::shared_ptr<void> lender) {
  const std::lock_guard lock(machine().mutex);
  return written_memory() == nullptr && machine().memory.take_over(address, values, std::move(lender));
}

bool can_allocate_quietly(int device, u64 size) {
  if (in_forked_child()) return false;
  const std::lock_guard lock(machine().mutex);
  return !failed(this_thread().last_error) && !failed(machine().gpus.at(device).fault) &&
         busy_streams().empty() && mapped_size(size) <= free_bytes(device);
}

bool borrow_scratch(int device, u64 size) {
  const std::lock_guard lock(machine().mutex);
  const auto pool = pools().find(current_pool(device));
  if (!pool || pool->limit != 0 || size > free_bytes(device)) return false;
  if (is_scanning()) note_scanned_scratch(device, size);
  pool->most_used = std::max(pool->most_used, pool->used + size);
  pool->most_reserved = std::max(pool->most_reserved, pool->most_used);
  return true;
}

bool is_being_copied(u64 address) {
  const std::lock_guard lock(machine().mutex);
  return is_watched_source(address);
}

std::optional<Finding> non_finite_story_at(u64 address) {
  const std::lock_guard lock(machine().mutex);
  return non_finite_story(allocation_at(address).address);
}

void report_non_finite_weight(u64 address) {
  const std::lock_guard lock(machine().mutex);
  report_in_weight(allocation_at(address).address);
}

void report_remaining_nans() {
  if (in_forked_child()) return;
  const std::lock_guard lock(machine().mutex);
  report_remaining();
}

u64 writer_at(u64 address, bool keeps) {
  const std::lock_guard lock(machine().mutex);
  return writer_of(allocation_at(address).address, keeps);
}

std::shared_ptr<const Writer> writer_numbered(u64 number) {
  const std::lock_guard lock(machine().mutex);
  return kept_writer(number);
}

}  // namespace cuwhy::device
