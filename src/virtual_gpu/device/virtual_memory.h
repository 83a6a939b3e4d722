// CUDA's virtual memory management: addresses and physical memory are obtained apart, and joined by mappings.
#pragma once

#include <array>
#include <optional>

#include "virtual_gpu/device/handles.h"
#include "virtual_gpu/memory/address_space.h"

namespace cuwhy::device {

// Of physical memory. All but the device are only reported back.
struct MemoryProperties {
  int device = 0;
  int handle_types = 0;
  std::array<u8, 8> flags{};
};

Status reserve_addresses(u64* out, u64 size, u64 alignment);
Status free_addresses(u64 address, u64 size);

Status create_physical_memory(Handle* out, u64 size, const MemoryProperties& properties);
// The memory lives on until its last mapping is gone.
Status release_physical_memory(Handle handle);
Status retain_physical_memory(Handle* out, u64 address);
Status properties_of_physical_memory(MemoryProperties* out, Handle handle);

Status map_memory(u64 address, u64 size, Handle handle);
Status unmap_memory(u64 address, u64 size);
// Gives each of `devices`, a bit for each, the rights that it has in `grants`.
Status set_memory_access(u64 address, u64 size, u64 devices, memory::Grants grants);

// The live mapping that holds this address.
std::optional<memory::Mapping> mapping_at(u64 address);

}  // namespace cuwhy::device
