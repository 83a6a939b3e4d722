#include "virtual_gpu/checks/placement.h"

#include <fmt/core.h>
#include <sys/mman.h>

#include "core/support/text.h"

namespace cuwhy::checks {
namespace {

using engine::AccessKind;
using memory::Kind;

// Linux maps nothing here, so such an address is a null pointer plus an index.
constexpr u64 kNullPages = 1 << 22;
constexpr u64 kHostAddressEnd = u64{1} << 47;

std::string_view noun_for(Kind kind) {
  constexpr std::array kNouns = {"device allocation",      "__device__ variable", "__constant__ variable",
                                 "reserved address range", "managed allocation",  "pinned host allocation",
                                 "registered host buffer"};
  return kNouns.at(static_cast<size_t>(kind));
}

bool is_mapped_on_host(u64 address) {
  constexpr u64 kPage = memory::BackingStore::kPage;
  unsigned char resident = 0;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return address < kHostAddressEnd &&
         mincore(reinterpret_cast<void*>(address / kPage * kPage), kPage, &resident) == 0;
}

}  // namespace

Object object_for(const memory::Allocation& allocation) {
  const std::string size = byte_size(allocation.size);
  const std::string_view noun = allocation.pieces ? "pooled allocation" : noun_for(allocation.kind);
  return {allocation.name.empty() ? fmt::format("a {} of {}", noun, size)
                                  : fmt::format("the {} `{}` ({})", noun, demangle(allocation.name), size),
          allocation.address, allocation.size, allocation.name.empty()};
}

void add_history(Finding& finding, const memory::Allocation& allocation) {
  if (allocation.freed_at) finding.related.push_back({.role = "free", .stack = *allocation.freed_at});
  if (allocation.allocated_at)
    finding.related.push_back({.role = "allocation", .stack = *allocation.allocated_at});
}

std::string place_in(const Object& object, u64 address) {
  const u64 offset = address - object.address;
  if (static_cast<i64>(offset) < 0)
    return fmt::format("{} before {}", byte_size(-offset), object.description);
  if (offset >= object.size)
    return fmt::format("{} after {}", byte_size(offset - object.size), object.description);
  return fmt::format("{} inside {}", byte_size(offset), object.description);
}

BadAccess::BadAccess(std::string actor, AccessKind kind, std::string_view space, u64 address, u64 size)
    : actor_(std::move(actor)), kind_(kind) {
  constexpr std::array kKinds = {"read", "write", "atomic"};
  access_ = {.kind = kKinds.at(static_cast<size_t>(kind)),
             .space = std::string(space),
             .size = size,
             .address = address};
}

Finding BadAccess::about(Code code, const Object* object, std::string_view what) const {
  constexpr std::array kVerbs = {"read", "wrote", "made an atomic update"};
  Finding finding{.code = code, .access = access_};
  finding.message = fmt::format("{} {} {}", actor_, kVerbs.at(static_cast<size_t>(kind_)), what);
  if (object != nullptr) {
    finding.access->offset = static_cast<i64>(access_.address - object->address);
    finding.access->allocation_size = object->size;
    if (object->is_anonymous) finding.access->object = object->description;
    finding.memory = place_in(*object, access_.address);
  }
  return finding;
}

Finding BadAccess::outside(const Object& object) const {
  const u64 offset = access_.address - object.address;
  const bool before = static_cast<i64>(offset) < 0;
  Finding finding =
      about(Code::OutOfBounds, &object,
            fmt::format("{} of {}", before ? "before the start" : "past the end", object.description));
  if (offset < object.size) {
    finding.memory += fmt::format(", and ends {} after it", byte_size(access_.size - (object.size - offset)));
  }
  return finding;
}

Finding BadAccess::misaligned(const Object& object, u64 alignment) const {
  Finding finding =
      about(Code::Misaligned, &object, fmt::format("at an address that is not a multiple of {}", alignment));
  finding.causes.push_back(
      {.id = CauseId::BadLayout,
       .confidence = Confidence::Likely,
       .message = fmt::format("the access needs {}-byte alignment, and the address is {} off", alignment,
                              byte_size(access_.address % alignment))});
  finding.help.emplace_back(
      "a slice or an offset pointer loses its buffer's alignment: pass a fresh copy (`tensor.clone()`), or "
      "have the kernel test the alignment before it uses wide accesses");
  return finding;
}

Finding BadAccess::forbidden(const Object& object, std::string_view why) const {
  return about(Code::InvalidPointer, &object, why);
}

Finding BadAccess::stray(std::string_view what) const {
  Finding finding = about(Code::InvalidPointer, nullptr, what);
  finding.memory = fmt::format("address {:#x} is in no allocation", access_.address);
  return finding;
}

Finding BadAccess::unowned() const {
  if (access_.address + kNullPages < 2 * kNullPages) {
    Finding finding = stray("through a null pointer");
    finding.help.emplace_back(
        "look for an optional argument that was left out, an empty tensor, or a tensor whose storage was "
        "released (`resize_(0)`)");
    return finding;
  }
  if (!is_mapped_on_host(access_.address)) return stray("through a pointer to no allocation");
  Finding finding = stray("through a pointer to ordinary host memory");
  finding.memory = fmt::format("address {:#x} is in the host's pageable memory", access_.address);
  finding.causes.push_back({.id = CauseId::WrongDevice,
                            .confidence = Confidence::Likely,
                            .message = "the data was never copied to the device"});
  finding.help.emplace_back(
      "move every input to the device (`tensor.to(device)`, or cudaMemcpy), also those that a struct points "
      "to");
  return finding;
}

Finding BadAccess::in_global_memory(const std::optional<memory::Allocation>& owner) const {
  if (!owner) return unowned();
  const Object object = object_for(*owner);
  Finding finding =
      owner->freed ? about(Code::UseAfterFree, &object, "in memory that was freed") : outside(object);
  if (owner->freed)
    finding.help.emplace_back("keep the owner alive for as long as a pointer or a view refers to it");
  add_history(finding, *owner);
  return finding;
}

}  // namespace cuwhy::checks
