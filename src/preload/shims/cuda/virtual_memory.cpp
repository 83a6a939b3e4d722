#include "virtual_gpu/device/virtual_memory.h"

#include <span>

#include "preload/shims/abi.h"
#include "preload/shims/entry.h"

namespace cuwhy::shims {
namespace {

using namespace device;
using Properties = abi::AllocationProperties;

Status check_zero(std::string_view what, u64 value) {
  return value == 0 ? Status::Success
                    : refuse_argument(fmt::format("was given {} as its {}, which must be 0", value, what));
}

Status check_gpu_location(const abi::Location& location) {
  if (location.type == abi::Location::kDevice) return check_device(location.id);
  if (location.type == abi::Location::kHost || location.type == abi::Location::kHostNode)
    return unsupported("for a location on the host");
  return refuse_argument(fmt::format("was given {} as the type of a location", location.type));
}

Status check_properties(const Properties* properties) {
  if (properties == nullptr) return refuse_argument("was given a null pointer for the properties");
  if (properties->type != Properties::kPinned)
    return refuse_argument("needs the allocation type CU_MEM_ALLOCATION_TYPE_PINNED");
  return check_gpu_location(properties->location);
}

DRIVER(Gpu, cuMemGetAllocationGranularity, (u64 * out, const Properties* properties, unsigned option)) {
  constexpr unsigned kRecommended = 1;
  CUWHY_TRY(check_properties(properties));
  if (option > kRecommended) return refuse_argument(fmt::format("was given the unknown option {}", option));
  return give(out, memory::kGranularity);
}

// The address is only a hint, and no two reservations are adjacent here.
DRIVER(Gpu, cuMemAddressReserve, (u64 * out, u64 size, u64 alignment, u64 hint, u64 flags)) {
  CUWHY_TRY(check_zero("flags", flags));
  if (hint % memory::BackingStore::kPage != 0)
    return refuse_argument(fmt::format("was given the address {:#x}, which does not start a page", hint));
  return reserve_addresses(out, size, alignment);
}
DRIVER_IS(Cleanup, cuMemAddressFree, free_addresses);

DRIVER(Gpu, cuMemCreate, (Handle * out, u64 size, const Properties* properties, u64 flags)) {
  CUWHY_TRY(check_zero("flags", flags));
  CUWHY_TRY(check_properties(properties));
  // As on a GPU without a fabric: PyTorch tries that first. It asks for a file descriptor though it may never
  // export one, so that is refused only at the export.
  if ((properties->handle_types & ~Properties::kFileDescriptor) != 0) return Status::NotSupported;
  return create_physical_memory(out, size,
                                {properties->location.id, properties->handle_types, properties->flags});
}
DRIVER_IS(Cleanup, cuMemRelease, release_physical_memory);
DRIVER_IS(Gpu, cuMemRetainAllocationHandle, retain_physical_memory);

DRIVER(Gpu, cuMemGetAllocationPropertiesFromHandle, (Properties * out, Handle handle)) {
  MemoryProperties kept;
  CUWHY_TRY(properties_of_physical_memory(&kept, handle));
  return give(out, Properties{.type = Properties::kPinned,
                              .handle_types = kept.handle_types,
                              .location = {abi::Location::kDevice, kept.device},
                              .flags = kept.flags});
}

DRIVER(Gpu, cuMemMap, (u64 address, u64 size, u64 offset, Handle handle, u64 flags)) {
  CUWHY_TRY(check_zero("offset", offset));
  CUWHY_TRY(check_zero("flags", flags));
  return map_memory(address, size, handle);
}
DRIVER_IS(Cleanup, cuMemUnmap, unmap_memory);

DRIVER(Gpu, cuMemSetAccess, (u64 address, u64 size, const abi::AccessDescription* descriptions, u64 count)) {
  if (descriptions == nullptr || count == 0) return refuse_argument("was given no access descriptions");
  u64 devices = 0;
  memory::Grants grants;
  for (const auto& [location, flags] : std::span(descriptions, count)) {
    CUWHY_TRY(check_gpu_location(location));
    if (flags != abi::kNoAccess && flags != abi::kReadAccess && flags != abi::kReadWriteAccess)
      return refuse_argument(fmt::format("was given the unknown access flags {}", flags));
    const u64 bit = u64{1} << location.id;
    devices |= bit;
    grants = {flags != abi::kNoAccess ? grants.readers | bit : grants.readers & ~bit,
              flags == abi::kReadWriteAccess ? grants.writers | bit : grants.writers & ~bit};
  }
  return set_memory_access(address, size, devices, grants);
}

DRIVER(Gpu, cuMemGetAccess, (u64 * out, const abi::Location* location, u64 address)) {
  if (location == nullptr) return refuse_argument("was given a null pointer for the location");
  CUWHY_TRY(check_gpu_location(*location));
  const auto mapping = mapping_at(address);
  if (!mapping) return refuse_argument(fmt::format("was given {:#x}, where nothing is mapped", address));
  const u64 bit = u64{1} << location->id;
  if (mapping->grants.allow(bit, true)) return give(out, abi::kReadWriteAccess);
  return give(out, mapping->grants.allow(bit, false) ? abi::kReadAccess : abi::kNoAccess);
}

}  // namespace
}  // namespace cuwhy::shims
