// Which bytes of device memory have been written. Memory that the host can write, and variables, count as
// written throughout.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <unordered_map>

#include "core/finding/finding.h"
#include "virtual_gpu/memory/address_space.h"

namespace cuwhy::checks {

class Definedness;

// Ranges have passed the memory check, and no launch that uses them is executing.
class WrittenMemory {
 public:
  explicit WrittenMemory(const memory::AddressSpace& memory) : memory_(memory) {}

  void allocated(const memory::Extent& extent, SharedStack at);
  void freed(u64 address);
  void write(u64 address, u64 size);
  // Either end may be host memory.
  void copy(u64 to, u64 from, u64 size);
  bool is_written(u64 address, u64 size) const;
  // The address of a byte that was computed from unwritten ones.
  std::optional<u64> first_computed(u64 address, u64 size) const;
  // The address of unwritten bytes that are too many, or too far in, to be the padding of structures.
  std::optional<u64> first_gap(u64 address, u64 size) const;
  // For a range that is not all written: adds where its first undefined byte came from.
  Finding describe(std::string message, u64 address, u64 size) const;

  // Of the allocation that starts at this address; null if it is not followed. Safe in a launch.
  std::shared_ptr<Definedness> find(u64 address) const;

 private:
  struct Place {
    std::shared_ptr<Definedness> definedness;
    u64 offset = 0;
  };

  Place place_of(u64 address) const;

  const memory::AddressSpace& memory_;
  mutable std::mutex mutex_;
  std::unordered_map<u64, std::shared_ptr<Definedness>> allocations_;
};

}  // namespace cuwhy::checks
