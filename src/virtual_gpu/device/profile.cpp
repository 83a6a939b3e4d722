#include "virtual_gpu/device/profile.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <cstring>

#include "core/session/options.h"

namespace cuwhy::device {
namespace {

constexpr u32 kKiB = 1 << 10;
constexpr u32 kMiB = 1 << 20;

// One common GPU of each architecture. PyTorch's random numbers depend on the multiprocessor count.
constexpr auto kProfiles = std::to_array<Profile>({
    {50, 24, 2048, 32, 64 * kKiB, 48 * kKiB, 2 * kMiB},
    {60, 56, 2048, 32, 64 * kKiB, 48 * kKiB, 4 * kMiB},
    {61, 28, 2048, 32, 96 * kKiB, 48 * kKiB, 3 * kMiB},
    {70, 80, 2048, 32, 96 * kKiB, 96 * kKiB, 6 * kMiB},
    {75, 40, 1024, 16, 64 * kKiB, 64 * kKiB, 4 * kMiB},
    {80, 108, 2048, 32, 164 * kKiB, 163 * kKiB, 40 * kMiB},
    {86, 82, 1536, 16, 100 * kKiB, 99 * kKiB, 6 * kMiB},
    {87, 16, 1536, 16, 164 * kKiB, 163 * kKiB, 4 * kMiB},
    {89, 128, 1536, 24, 100 * kKiB, 99 * kKiB, 72 * kMiB},
    {90, 132, 2048, 32, 228 * kKiB, 227 * kKiB, 50 * kMiB},
    {100, 148, 2048, 32, 228 * kKiB, 227 * kKiB, 126 * kMiB},
    {120, 170, 1536, 24, 100 * kKiB, 99 * kKiB, 96 * kMiB},
});

int slot_named(std::string_view entry) {
  entry.remove_prefix(std::min(entry.find_first_not_of(' '), entry.size()));
  const int gpus = session::options().gpus;
  if (entry.starts_with("GPU-")) {
    for (int slot = 0; slot < gpus; ++slot) {
      if (uuid_text_of(slot).starts_with(entry)) return slot;
    }
  }
  int slot = -1;
  std::from_chars(entry.begin(), entry.end(), slot);
  return slot < gpus ? slot : -1;
}

}  // namespace

// As cuda_occupancy.h has it: a warp's registers come in steps of 256, from one of four quarters of the file.
u32 threads_with_registers(u32 registers) {
  constexpr u32 kQuarter = 16384;
  return 4 * kWarpSize * (kQuarter / round_up(std::clamp(registers, 1U, 255U) * kWarpSize, 256));
}

u32 Profile::resident_blocks(u32 threads, u64 shared_bytes, u32 registers) const {
  if (threads == 0 || threads > kMostThreadsPerBlock || shared_bytes > shared_per_block) return 0;
  const u32 room = std::min(threads_per_multiprocessor, threads_with_registers(registers));
  u64 blocks = std::min<u64>(blocks_per_multiprocessor, room / round_up(threads, kWarpSize));
  if (const u64 each = round_up(shared_bytes + reserved_shared(), 128); each > 0) {
    blocks = std::min(blocks, shared_per_multiprocessor / each);
  }
  return blocks;
}

std::string Profile::name() const { return fmt::format("cuwhy virtual GPU sm_{}", arch); }

const Profile& profile() {
  static const Profile chosen = [] {
    const session::Options& options = session::options();
    Profile nearest = kProfiles.front();
    for (const Profile& candidate : kProfiles) {
      if (candidate.arch <= options.gpu_arch) nearest = candidate;
    }
    nearest.arch = options.gpu_arch;
    nearest.memory = options.gpu_memory;
    if (options.multiprocessors != 0) nearest.multiprocessors = options.multiprocessors;
    return nearest;
  }();
  return chosen;
}

std::array<u8, 16> uuid_of(int slot) {
  const std::array<u64, 2> halves = {scramble(2 * slot + 1), scramble(2 * slot + 2)};
  std::array<u8, 16> uuid{};
  std::memcpy(uuid.data(), halves.data(), uuid.size());
  return uuid;
}

std::string uuid_text_of(int slot) {
  std::string text = "GPU";
  int at = 0;
  for (const u8 byte : uuid_of(slot)) {
    if (at == 0 || at == 4 || at == 6 || at == 8 || at == 10) text += '-';
    text += fmt::format("{:02x}", byte);
    ++at;
  }
  return text;
}

int pci_bus_of(int slot) { return slot + 1; }

std::string pci_address_of(int slot) { return fmt::format("0000:{:02X}:00.0", pci_bus_of(slot)); }

int slot_at_pci_address(const char* address) {
  // [domain:]bus:device[.function]
  const char* first_colon = std::strchr(address, ':');
  if (first_colon == nullptr) return -1;
  const char* bus = first_colon == std::strrchr(address, ':') ? address : first_colon + 1;
  const long slot = std::strtol(bus, nullptr, 16) - pci_bus_of(0);
  return slot >= 0 && slot < session::options().gpus ? static_cast<int>(slot) : -1;
}

std::vector<int> visible_slots(const char* selection) {
  std::vector<int> slots;
  if (selection == nullptr) {
    for (int slot = 0; slot < session::options().gpus; ++slot) slots.push_back(slot);
    return slots;
  }
  for (std::string_view rest = selection; !rest.empty();) {
    const size_t end = std::min(rest.find(','), rest.size());
    const int slot = slot_named(rest.substr(0, end));
    if (slot < 0) break;
    if (std::ranges::count(slots, slot) > 0) return {};
    slots.push_back(slot);
    rest.remove_prefix(std::min(end + 1, rest.size()));
  }
  return slots;
}

}  // namespace cuwhy::device
