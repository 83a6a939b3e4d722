#include "virtual_gpu/checks/api_memory.h"

#include <fmt/core.h>

#include "virtual_gpu/checks/placement.h"
#include "virtual_gpu/checks/reserved_memory.h"

namespace cuwhy::checks {

std::optional<Finding> check_range(const memory::AddressSpace& memory, std::string_view actor,
                                   engine::AccessKind kind, u64 address, u64 size, u64 devices) {
  if (size == 0) return std::nullopt;
  const memory::Extent extent = memory.extent_at(address);
  const u64 offset = address - extent.address;
  if (offset < extent.size && size <= extent.size - offset && extent.kind != memory::Kind::Reserved)
    return std::nullopt;
  const auto owner = memory.nearest(address);
  if (owner && owner->reservation)
    return check_reserved(*owner, std::string(actor), kind, address, size, devices);
  return BadAccess(std::string(actor), kind, "global", address, size).in_global_memory(owner);
}

Finding describe_bad_free(const memory::AddressSpace& memory, std::string_view call, u64 address) {
  Finding finding{.code = Code::InvalidFree};
  const auto allocation = memory.nearest(address);
  if (!allocation) {
    finding.message = fmt::format("{} was given {:#x}, which no CUDA allocation returned", call, address);
    finding.help.emplace_back("memory from malloc or new goes back through free or delete");
    return finding;
  }
  const Object object = object_for(*allocation);
  if (allocation->reservation) {
    finding.message = fmt::format("{} cannot free memory in {}", call, object.description);
    finding.memory = place_in(object, address);
    finding.help.emplace_back("give it back with cuMemUnmap, cuMemRelease and cuMemAddressFree");
  } else if (address != allocation->address) {
    finding.message = fmt::format("{} was given a pointer that is not the start of its allocation", call);
    finding.memory = place_in(object, address);
    finding.help.emplace_back("free the pointer that the allocation returned, before any arithmetic on it");
  } else if (allocation->freed) {
    finding.message = fmt::format("{} was given memory that was freed already", call);
    finding.memory = object.description;
    finding.help.emplace_back(
        "two names hold the same pointer: give it one owner, or clear it after the first free");
  } else {
    finding.message = fmt::format("{} cannot free {}", call, object.description);
    finding.memory = object.description;
    finding.help.emplace_back(
        "pair cudaMalloc with cudaFree, cudaMallocHost with cudaFreeHost, and cudaHostRegister with "
        "cudaHostUnregister; variables are never freed");
  }
  add_history(finding, *allocation);
  return finding;
}

}  // namespace cuwhy::checks
