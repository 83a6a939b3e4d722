#include "virtual_gpu/checks/kernel_access.h"

#include <fmt/core.h>

#include "core/support/text.h"
#include "virtual_gpu/checks/placement.h"
#include "virtual_gpu/checks/reserved_memory.h"
#include "virtual_gpu/engine/windows.h"
#include "virtual_gpu/memory/pieces.h"

namespace cuwhy::checks {
namespace {

using engine::Fault;
using engine::LaunchConfig;

// nvcc merges a function's local arrays into one.
std::optional<Object> local_object(const LaunchConfig& config, u64 address) {
  const auto& arrays = config.kernel->program->local_arrays;
  const u32 number = engine::local_array_at(address);
  if (number >= arrays.size()) return std::nullopt;
  return Object{fmt::format("the thread's local arrays ({})", byte_size(arrays[number].size)),
                engine::local_address(number, engine::local_depth_at(address)), arrays[number].size};
}

std::optional<Object> parameter_object(const LaunchConfig& config, u64 address) {
  const u64 number = engine::parameter_at(address);
  if (number >= config.kernel->parameters.size()) return std::nullopt;
  const auto [offset, size] = config.kernel->parameters[number];
  return Object{fmt::format("the kernel's parameter {} ({})", number + 1, byte_size(size)),
                engine::parameter_address(number, offset), size};
}

bool lies_inside(const Object& object, const Fault& fault) {
  return memory::Allocation{.address = object.address, .size = object.size}.contains(fault.address,
                                                                                     fault.size);
}

Finding in_window(const std::string& actor, const Fault& fault, std::string_view space,
                  const std::optional<Object>& object) {
  const BadAccess access(actor, fault.access, space, fault.address, fault.size);
  if (!object) return access.stray(fmt::format("{} memory that belongs to no array", space));
  if (fault.kind == Fault::Kind::Misaligned) return access.misaligned(*object, fault.alignment);
  if (!lies_inside(*object, fault)) return access.outside(*object);
  return access.forbidden(*object, fmt::format("in {} memory with an instruction that cannot do so", space));
}

Finding in_other_block(const std::string& actor, const LaunchConfig& config, const Fault& fault) {
  const u64 rank = engine::shared_array_at(fault.address) / engine::kArraysOfRank - 1;
  const u64 shift = (rank + 1) * engine::kRankPitch;
  auto object = shared_object(config, fault.address - shift);
  if (!object) return in_window(actor, fault, "shared", object);
  object->address += shift;
  object->description += fmt::format(" in the cluster's block {}", rank);
  if (fault.kind == Fault::Kind::Misaligned || !lies_inside(*object, fault))
    return in_window(actor, fault, "shared", object);
  const BadAccess access(actor, fault.access, "shared", fault.address, fault.size);
  if (rank >= engine::volume(config.cluster_size()))
    return access.forbidden(*object, "in the shared memory of a block that its cluster does not have");
  Finding finding =
      access.about(Code::UseAfterFree, &*object, "in the shared memory of a block that had exited");
  finding.help.emplace_back(
      "end the kernel with `cluster.sync()`, so that each block stays until the others are done with it");
  return finding;
}

// A piece of the program's own pool stands for the allocation that holds it.
std::optional<memory::Allocation> owner_of(const LaunchConfig& config, u64 base, u64 address) {
  auto owner = config.memory->nearest(base);
  if (!owner || !owner->pieces) return owner;
  const auto piece = owner->pieces->around(address, {owner->address, owner->size, owner->allocated_at});
  owner->address = piece.address;
  owner->size = piece.size;
  owner->allocated_at = piece.allocated_at;
  return owner;
}

Finding on_other_device(const BadAccess& access, const memory::Allocation& owner, int device) {
  Finding finding =
      access.forbidden(object_for(owner),
                       fmt::format("in the memory of GPU {} while running on GPU {}", owner.device, device));
  finding.causes.push_back(
      {.id = CauseId::WrongDevice,
       .confidence = Confidence::Proved,
       .message = fmt::format("GPU {} was current at the launch, and has no peer access to GPU {}", device,
                              owner.device)});
  finding.help.emplace_back(
      "make the data's device current before the launch (cudaSetDevice, `torch.cuda.device`, or a CUDAGuard "
      "in an extension)");
  return finding;
}

Finding in_global_memory(const std::string& actor, const LaunchConfig& config, const Fault& fault, u64 base) {
  const auto owner = owner_of(config, base, fault.address);
  if (owner && owner->reservation) {
    const u64 device = u64{1} << config.device;
    if (auto finding = check_reserved(*owner, actor, fault.access, fault.address, fault.size, device))
      return *finding;
  }
  const bool is_constant = owner && owner->kind == memory::Kind::Constant;
  const BadAccess access(actor, fault.access, is_constant ? "constant" : "global", fault.address, fault.size);
  if (!owner || owner->freed || !owner->contains(fault.address, fault.size))
    return access.in_global_memory(owner);
  Finding finding;
  if (fault.kind == Fault::Kind::Misaligned) {
    finding = access.misaligned(object_for(*owner), fault.alignment);
  } else if (owner->device != config.device && !owner->reservation && !has_host_address(owner->kind) &&
             (config.peers >> owner->device & 1) == 0) {
    finding = on_other_device(access, *owner, config.device);
  } else {
    finding = access.forbidden(
        object_for(*owner),
        is_constant ? "in constant memory" : "in global memory with an instruction for local memory");
  }
  add_history(finding, *owner);
  return finding;
}

}  // namespace

u64 shared_size(const LaunchConfig& config, const engine::Array& array) {
  return array.dynamic ? config.dynamic_shared_bytes : array.size;
}

std::optional<Object> shared_object(const LaunchConfig& config, u64 address) {
  const auto& arrays = config.kernel->program->shared_arrays;
  const u64 number = arrays.size() == 1 ? 0 : engine::shared_array_at(address);
  if (number >= arrays.size()) return std::nullopt;
  const engine::Array& array = arrays[number];
  const u64 size = shared_size(config, array);
  return Object{array.dynamic ? fmt::format("the launch's dynamic shared memory ({})", byte_size(size))
                              : fmt::format("the shared array `{}` ({})",
                                            short_function_name(demangle(array.name)), byte_size(size)),
                engine::kSharedWindow + engine::shared_address(number), size};
}

Finding describe_access(const std::string& actor, const LaunchConfig& config, const Fault& fault,
                        std::optional<u64> base) {
  const u64 anchor = base.value_or(fault.address);
  switch (engine::window_of(anchor)) {
    case engine::kSharedWindow:
      if (engine::volume(config.cluster_size()) > 1 &&
          engine::shared_array_at(fault.address) >= engine::kArraysOfRank)
        return in_other_block(actor, config, fault);
      return in_window(actor, fault, "shared", shared_object(config, anchor));
    case engine::kLocalWindow:
      return in_window(actor, fault, "local", local_object(config, anchor));
    case engine::kParamWindow:
      return in_window(actor, fault, "param", parameter_object(config, anchor));
    default:
      return in_global_memory(actor, config, fault, anchor);
  }
}

}  // namespace cuwhy::checks
