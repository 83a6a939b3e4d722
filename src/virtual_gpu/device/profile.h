// The GPU that the program sees, and how many of them.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "core/support/integers.h"

namespace cuwhy::device {

inline constexpr int kDriverVersion = 13020;
inline constexpr u32 kWarpSize = 32;
inline constexpr u32 kMostThreadsPerBlock = 1024;
inline constexpr std::array<u32, 3> kLargestBlock = {1024, 1024, 64};
inline constexpr std::array<u32, 3> kLargestGrid = {0x7fffffff, 65535, 65535};
inline constexpr u32 kDefaultSharedBytes = 48 << 10;
inline constexpr int kHighestStreamPriority = -5;

struct Profile {
  int arch = 0;  // 10 x major + minor.
  u32 multiprocessors = 0;
  u32 threads_per_multiprocessor = 0;
  u32 blocks_per_multiprocessor = 0;
  u32 shared_per_multiprocessor = 0;
  u32 shared_per_block = 0;  // For a kernel that opts in.
  u32 l2_bytes = 0;
  u64 memory = 0;

  // Shared memory that the system takes from each block.
  u32 reserved_shared() const { return arch >= 80 ? 1024 : 0; }
  u32 resident_blocks(u32 threads, u64 shared_bytes, u32 registers) const;  // On one multiprocessor.
  std::string name() const;
};

// How many threads a multiprocessor has registers for, if each takes so many. That is 0 if it is unknown.
u32 threads_with_registers(u32 registers);

const Profile& profile();

// A GPU's place in the machine, whatever CUDA_VISIBLE_DEVICES says, is its slot.
std::array<u8, 16> uuid_of(int slot);
std::string uuid_text_of(int slot);
int pci_bus_of(int slot);
std::string pci_address_of(int slot);
// -1 if no GPU is there.
int slot_at_pci_address(const char* address);

// The slots that this value of CUDA_VISIBLE_DEVICES selects: those before its first bad entry.
std::vector<int> visible_slots(const char* selection);

}  // namespace cuwhy::device
