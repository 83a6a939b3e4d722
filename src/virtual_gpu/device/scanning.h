// `cuwhy scan`: which allocations hold true values, and the most memory that was in use. Work on other
// allocations is skipped, so their pages are never touched. All of this has a lock of its own.
#pragma once

#include <span>

#include "virtual_gpu/memory/address_space.h"

namespace cuwhy::device {

bool is_scanning();

// From the most trusted to the least. python/cuwhy/scan/knowledge.py has the same.
enum class Knowledge : u8 {
  Filled,   // With a constant, as a kernel's output often is beforehand.
  Known,    //
  Guessed,  // Plausible values, which are never blamed.
  Unknown,  //
  Fresh,    // Nothing has written it.
  Weight,   // Unknown for good.
};

// Known for an address in no device allocation.
Knowledge knowledge_at(u64 address);
void set_knowledge(u64 address, Knowledge knowledge);
// Which allocation it was, from 1.
u64 birth_of(u64 address);

void note_scanned_allocation(const memory::Extent& extent);
void note_scanned_free(const memory::Extent& extent);
void note_scanned_scratch(int device, u64 size);

// These return whether the work is to be done, and note what it leaves in memory either way.
bool runs_in_scan(std::span<const u8> kernel_parameters);
bool copies_in_scan(u64 to, u64 from, u64 size);
bool fills_in_scan(u64 to, u64 size);
// For work whose arguments we cannot read.
void note_blind_work();

// Python has the same members. A scan goes on past the GPU's capacity, to learn how much the job needs.
struct MemoryUse {
  u64 has_overflowed;  // Set when an allocation ends above the capacity. Python clears it.
  struct Peak {
    u64 bytes;
    u64 births;  // Until then.
  };
  std::array<Peak, memory::kMostDevices> peaks;  // Since Python last cleared them.
};

// From the first call on, allocations are not refused for the capacity.
MemoryUse& watch_memory_use();
bool is_memory_use_watched();

}  // namespace cuwhy::device
