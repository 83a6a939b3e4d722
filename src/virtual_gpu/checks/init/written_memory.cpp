#include "virtual_gpu/checks/init/written_memory.h"

#include "core/support/text.h"
#include "virtual_gpu/checks/hazard_findings.h"
#include "virtual_gpu/checks/init/definedness.h"

namespace cuwhy::checks {

void WrittenMemory::allocated(const memory::Extent& extent, SharedStack at) {
  if (extent.kind != memory::Kind::Device) return;
  auto definedness = std::make_shared<Definedness>();
  definedness->reset(extent.size, make_origin({.size = extent.size, .allocated_at = std::move(at)}));
  const std::lock_guard lock(mutex_);
  allocations_[extent.address] = std::move(definedness);
}

void WrittenMemory::freed(u64 address) {
  const std::lock_guard lock(mutex_);
  allocations_.erase(address);
}

std::shared_ptr<Definedness> WrittenMemory::find(u64 address) const {
  const std::lock_guard lock(mutex_);
  const auto found = allocations_.find(address);
  return found == allocations_.end() ? nullptr : found->second;
}

WrittenMemory::Place WrittenMemory::place_of(u64 address) const {
  if (address < memory::kFirstDeviceAddress) return {};
  const u64 start = memory_.extent_at(address).address;
  return {find(start), address - start};
}

void WrittenMemory::write(u64 address, u64 size) {
  const auto [target, offset] = place_of(address);
  if (!target || target->all_defined()) return;
  target->define(offset, size);
  target->settle();
}

void WrittenMemory::copy(u64 to, u64 from, u64 size) {
  const auto [source, source_offset] = place_of(from);
  if (!source || source->all_defined()) return write(to, size);
  const auto [target, offset] = place_of(to);
  if (!target) return;
  target->copy(offset, *source, source_offset, size);
  target->settle();
}

bool WrittenMemory::is_written(u64 address, u64 size) const {
  const auto [source, offset] = place_of(address);
  return !source || !source->first_undefined(offset, size);
}

std::optional<u64> WrittenMemory::first_computed(u64 address, u64 size) const {
  const auto [source, offset] = place_of(address);
  const auto found = source ? source->first_computed(offset, size) : std::nullopt;
  return found ? std::optional(address + (*found - offset)) : std::nullopt;
}

std::optional<u64> WrittenMemory::first_gap(u64 address, u64 size) const {
  constexpr u64 kWidestPadding = 32;
  constexpr u64 kLargestStructure = 256;
  const auto [source, offset] = place_of(address);
  const auto found = source ? source->first_undefined(offset, size) : std::nullopt;
  if (!found) return std::nullopt;
  u64 end = *found;
  while (end < std::min(offset + size, *found + kWidestPadding) && source->bits(end, 1) != 0) ++end;
  // Padding follows a member, and in an array it comes early.
  const bool is_padding =
      *found != offset && end - *found < kWidestPadding && *found - offset < kLargestStructure;
  return is_padding ? std::nullopt : std::optional(address + (*found - offset));
}

Finding WrittenMemory::describe(std::string message, u64 address, u64 size) const {
  const auto [source, offset] = place_of(address);
  const auto found = source->first_undefined(offset, size);
  const SharedOrigin origin = source->origin_at(found.value());
  Finding finding =
      describe_unwritten(std::move(message), *origin, origin == source->own_origin() ? found : std::nullopt);
  if (!origin->computed && origin->first_read) {
    finding.kernel = demangle(origin->first_read->kernel);
    finding.device_stack = origin->first_read->lines;
  }
  return finding;
}

}  // namespace cuwhy::checks
