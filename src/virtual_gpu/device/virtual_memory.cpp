#include "virtual_gpu/device/virtual_memory.h"

#include <bit>
#include <utility>

#include "core/session/journal.h"
#include "core/support/text.h"
#include "virtual_gpu/device/allocation.h"
#include "virtual_gpu/device/allocators.h"
#include "virtual_gpu/device/call_site.h"
#include "virtual_gpu/device/like_hardware.h"
#include "virtual_gpu/device/machine.h"
#include "virtual_gpu/device/refused_size.h"
#include "virtual_gpu/device/scheduler.h"
#include "virtual_gpu/device/work/order.h"
#include "virtual_gpu/device/work/work.h"

namespace cuwhy::device {
namespace {

using memory::kGranularity;
using memory::Mapping;
using memory::PhysicalMemory;
using memory::Reservation;

// Kept for as long as the memory lives, since a mapping can give a released handle back.
struct HandleState {
  MemoryProperties properties;
  u64 references = 0;
  std::shared_ptr<PhysicalMemory> memory;  // Null without references.
};

auto& states = *new std::unordered_map<Handle, HandleState>;
auto& handles = *new std::unordered_map<const PhysicalMemory*, Handle>;

// Records the refusal if there is none.
HandleState* find_handle(Handle handle) {
  const auto found = states.find(handle);
  if (found != states.end() && found->second.references > 0) return &found->second;
  refuse_argument("was given a memory handle that was released, or never created");
  return nullptr;
}

void let_go(std::shared_ptr<PhysicalMemory>& held) {
  const auto memory = std::exchange(held, nullptr);
  if (memory.use_count() == 1) states.erase(handles.extract(memory.get()).mapped());
}

Status host_has_no_room(std::string_view what, u64 size) {
  session::log(Unchecked{.name = fmt::format("{} of {}", what, byte_size(size)),
                         .reason = "this computer cannot map any more memory to stand in for the GPU's",
                         .help = "raise vm.max_map_count or `ulimit -v`, or use fewer and larger mappings"});
  return Status::MemoryAllocation;
}

Status check_multiple(std::string_view what, u64 value, u64 unit) {
  if (value % unit == 0) return Status::Success;
  return refuse_argument(
      fmt::format("was given {} {:#x}, which is not a multiple of {}", what, value, byte_size(unit)));
}

Status check_size(u64 size, u64 unit) {
  return size == 0 ? refuse_argument("was given a size of 0") : check_multiple("the size", size, unit);
}

Status find_reservation(std::shared_ptr<Reservation>* out, u64 address, u64 size) {
  CUWHY_TRY(check_multiple("the address", address, kGranularity));
  CUWHY_TRY(check_size(size, kGranularity));
  const auto owner = machine().memory.nearest(address);
  if (!owner || !owner->reservation || !owner->contains(address, size)) {
    return refuse_argument(
        fmt::format("was given {} at {:#x}, which no one reservation holds", byte_size(size), address));
  }
  *out = owner->reservation;
  return Status::Success;
}

struct MappedRange {
  std::shared_ptr<Reservation> reservation;
  std::vector<Mapping> mappings;
};

Status find_whole_mappings(MappedRange* out, u64 address, u64 size) {
  CUWHY_TRY(find_reservation(&out->reservation, address, size));
  out->mappings = out->reservation->mappings_in(address, size);
  u64 mapped = 0;
  for (const Mapping& mapping : out->mappings) {
    if (mapping.address < address || mapping.end() > address + size) {
      return refuse_argument(fmt::format("was given only part of the mapping of {} at {:#x}",
                                         byte_size(mapping.size), mapping.address));
    }
    mapped += mapping.size;
  }
  if (mapped == size) return Status::Success;
  return refuse_argument(fmt::format("was given {} at {:#x}, of which {} are not mapped", byte_size(size),
                                     address, byte_size(size - mapped)));
}

// Other threads run meanwhile, so what was looked up before is stale afterwards.
void wait_for_devices(u64 devices) {
  for (; devices != 0; devices &= devices - 1) wait_for_device(std::countr_zero(devices));
}

// The devices that may be using the range.
u64 users_of(u64 address, u64 size) {
  const auto reservation = machine().memory.reservation_at(address);
  if (!reservation) return 0;
  u64 devices = 0;
  for (const Mapping& mapping : reservation->mappings_in(address, size)) devices |= mapping.grants.readers;
  return devices;
}

// The checks know memory by where its stretch starts, which a change in or beside the stretch may move.
void forget_stretches(const MappedRange& range) {
  const auto forget = [&](u64 address) {
    if (const u64 start = range.reservation->stretch_at(address).address) forget_allocation(start);
  };
  for (const Mapping& mapping : range.mappings) forget(mapping.address);
  forget(range.mappings.back().end());
}

}  // namespace

Status reserve_addresses(u64* out, u64 size, u64 alignment) {
  if (out == nullptr) return refuse_argument("was given a null pointer for its result");
  CUWHY_TRY(check_size(size, memory::BackingStore::kPage));
  if (alignment != 0 && !std::has_single_bit(alignment))
    return refuse_argument(fmt::format("was given the alignment {}, which is no power of two", alignment));
  if (size > memory::kLargestAllocation || alignment > memory::kLargestAlignment) {
    unsupported(fmt::format("for more than {}, or an alignment of more than {}",
                            byte_size(memory::kLargestAllocation), byte_size(memory::kLargestAlignment)));
    return Status::MemoryAllocation;
  }
  const auto address = machine().memory.reserve(this_thread().device, size, std::max(alignment, kGranularity),
                                                current_stack());
  if (!address) return host_has_no_room("a reservation", size);
  *out = *address;
  return Status::Success;
}

Status free_addresses(u64 address, u64 size) {
  const auto owner = machine().memory.nearest(address);
  if (!owner || !owner->reservation || owner->address != address)
    return refuse_argument(fmt::format("was given {:#x}, where no reservation starts", address));
  if (owner->size != size) {
    return refuse_argument(fmt::format("was given {} as the size of a reservation of {}", byte_size(size),
                                       byte_size(owner->size)));
  }
  if (!owner->reservation->mappings_in(address, size).empty())
    return refuse_argument("was given a reservation in which memory is still mapped");
  machine().memory.free(address, current_stack());
  return Status::Success;
}

Status create_physical_memory(Handle* out, u64 size, const MemoryProperties& properties) {
  if (out == nullptr) return refuse_argument("was given a null pointer for its result");
  CUWHY_TRY(check_size(size, kGranularity));
  check_allocator(false);
  const int device = properties.device;
  if (const u64 available = free_bytes(device); size > available)
    return refuse(Status::MemoryAllocation,
                  describe_refused_size(device, memory::Kind::Device, size, available));
  auto memory = machine().memory.create_physical(device, size);
  if (!memory) return host_has_no_room("an allocation", size);
  session::count(session::Counter::Allocations);
  *out = handles[memory.get()] = new_handle();
  states[*out] = {properties, 1, std::move(memory)};
  return Status::Success;
}

Status release_physical_memory(Handle handle) {
  HandleState* state = find_handle(handle);
  if (state == nullptr) return Status::InvalidValue;
  if (--state->references == 0) let_go(state->memory);
  return Status::Success;
}

Status retain_physical_memory(Handle* out, u64 address) {
  if (out == nullptr) return refuse_argument("was given a null pointer for its result");
  const auto mapping = mapping_at(address);
  // No refusal is recorded: libraries ask this to learn how a pointer was allocated.
  if (!mapping) return Status::InvalidValue;
  *out = handles.at(mapping->memory.get());
  HandleState& state = states.at(*out);
  ++state.references;
  state.memory = mapping->memory;
  return Status::Success;
}

Status properties_of_physical_memory(MemoryProperties* out, Handle handle) {
  const HandleState* state = find_handle(handle);
  if (state == nullptr) return Status::InvalidValue;
  *out = state->properties;
  return Status::Success;
}

Status map_memory(u64 address, u64 size, Handle handle) {
  std::shared_ptr<Reservation> reservation;
  CUWHY_TRY(find_reservation(&reservation, address, size));
  const HandleState* state = find_handle(handle);
  if (state == nullptr) return Status::InvalidValue;
  if (size > state->memory->size()) {
    return refuse_argument(fmt::format("was asked to map {} of an allocation of {}", byte_size(size),
                                       byte_size(state->memory->size())));
  }
  if (const auto taken = reservation->mappings_in(address, size); !taken.empty()) {
    return refuse_argument(fmt::format("was given addresses that overlap the mapping of {} at {:#x}",
                                       byte_size(taken.front().size), taken.front().address));
  }
  return reservation->map(address, size, state->memory, current_stack())
             ? Status::Success
             : host_has_no_room("a mapping", size);
}

Status unmap_memory(u64 address, u64 size) {
  const u64 users = users_of(address, size);
  wait_for_devices(users);
  MappedRange range;
  CUWHY_TRY(find_whole_mappings(&range, address, size));
  for (u64 rest = users; rest != 0; rest &= rest - 1) host_waits_for_device(std::countr_zero(rest));
  forget_stretches(range);
  range.reservation->unmap(address, size, current_stack());
  for (Mapping& mapping : range.mappings) let_go(mapping.memory);
  return Status::Success;
}

Status set_memory_access(u64 address, u64 size, u64 devices, memory::Grants grants) {
  // Earlier work keeps the rights that it was submitted with. The checks of a launch that is under way also
  // need its stretches to keep their ends.
  const u64 margin = like_hardware() ? 0 : kGranularity;
  wait_for_devices(users_of(address - margin, size + 2 * margin));
  MappedRange range;
  CUWHY_TRY(find_whole_mappings(&range, address, size));
  forget_stretches(range);
  range.reservation->set_access(address, size, devices, grants);
  return Status::Success;
}

std::optional<Mapping> mapping_at(u64 address) {
  const auto reservation = machine().memory.reservation_at(address);
  auto mapping = reservation ? reservation->mapping_at(address) : std::nullopt;
  return mapping && mapping->memory ? mapping : std::nullopt;
}

}  // namespace cuwhy::device
