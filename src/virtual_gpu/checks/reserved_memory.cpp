#include "virtual_gpu/checks/reserved_memory.h"

#include <fmt/core.h>

#include <bit>

#include "core/support/text.h"

namespace cuwhy::checks {
namespace {

using memory::Mapping;

Object object_for_mapping(const Mapping& mapping) {
  return {fmt::format("a mapping of {}", byte_size(mapping.size)), mapping.address, mapping.size, true};
}

Finding never_mapped(const BadAccess& access, const memory::Allocation& owner, u64 denied) {
  const memory::Reservation& reservation = *owner.reservation;
  const memory::Run mapped = reservation.stretch_at(reservation.nearest_run(denied).address);
  const Object reserved = object_for(owner);
  Finding finding = mapped.size == 0
                        ? access.forbidden(reserved, "at a reserved address where nothing is mapped")
                        : access.outside({fmt::format("{} of mapped memory", byte_size(mapped.size)),
                                          mapped.address, mapped.size, true});
  if (mapped.size != 0 && owner.contains(denied, 1))
    finding.notes.push_back(fmt::format("nothing is mapped {}", place_in(reserved, denied)));
  finding.help.emplace_back("a reserved address can be used only after cuMemMap and cuMemSetAccess");
  add_history(finding, owner);
  return finding;
}

Finding unmapped(const BadAccess& access, const Mapping& mapping) {
  const Object object = object_for_mapping(mapping);
  Finding finding = access.about(Code::UseAfterFree, &object, "in memory that was unmapped");
  finding.help.emplace_back("call cuMemUnmap only after the last use of its addresses");
  return finding;
}

Finding not_granted(const BadAccess& access, const Mapping& mapping, u64 devices) {
  const bool may_read = mapping.grants.allow(devices, false);
  const std::string who =
      std::has_single_bit(devices) ? fmt::format("GPU {}", std::countr_zero(devices)) : "the GPU";
  Finding finding = access.forbidden(
      object_for_mapping(mapping),
      fmt::format("in mapped memory {}", may_read ? fmt::format("that {} may only read", who)
                                                  : fmt::format("to which {} has no access", who)));
  finding.help.emplace_back(
      may_read ? "grant CU_MEM_ACCESS_FLAGS_PROT_READWRITE with cuMemSetAccess"
               : "after each cuMemMap, call cuMemSetAccess for every GPU that uses the memory; peer access "
                 "does not cover it");
  return finding;
}

}  // namespace

std::optional<Finding> check_reserved(const memory::Allocation& owner, const std::string& actor,
                                      engine::AccessKind kind, u64 address, u64 size, u64 devices) {
  const auto denied =
      owner.reservation->first_denied(address, size, devices, kind != engine::AccessKind::Read);
  if (!denied) return std::nullopt;
  const BadAccess access(actor, kind, "global", address, size);
  const auto mapping = owner.reservation->mapping_at(*denied);
  if (!mapping) return never_mapped(access, owner, *denied);
  Finding finding = mapping->memory ? not_granted(access, *mapping, devices) : unmapped(access, *mapping);
  add_history(finding, {.allocated_at = mapping->mapped_at, .freed_at = mapping->unmapped_at});
  return finding;
}

}  // namespace cuwhy::checks
