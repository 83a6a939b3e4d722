// What python/cuwhy/native/scanning.py calls through ctypes.
#include "virtual_gpu/device/scanning.h"

#include <sys/mman.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "preload/shims/python_api/export.h"

namespace cuwhy {
namespace {

constexpr size_t kRanks = 3;

// The highest distinct values so far, and the lowest ones negated. Both in falling order.
struct Extremes {
  std::array<std::array<double, kRanks>, 2> sides;
  double has_non_finite;
};

// Which of them the batch holds for the first time.
using Firsts = std::array<std::array<bool, kRanks>, 2>;

void rank(std::array<double, kRanks>& side, std::array<bool, kRanks>& firsts, double value) {
  if (value <= side.back() || value == side[0] || value == side[1]) return;
  size_t place = kRanks - 1;
  for (; place > 0 && side[place - 1] < value; --place) {
    side[place] = side[place - 1];
    firsts[place] = firsts[place - 1];
  }
  side[place] = value;
  firsts[place] = true;
}

template <class T>
u32 take_in(const void* data, u64 count, Extremes& extremes, std::array<double, 2>& own) {
  Firsts firsts{};
  bool is_first_non_finite = false;
  own = {HUGE_VAL, -HUGE_VAL};
  const T* values = static_cast<const T*>(data);
  for (u64 i = 0; i < count; ++i) {
    // Masks come in runs.
    if (i > 0 && values[i] == values[i - 1]) continue;
    const auto value = static_cast<double>(values[i]);
    if (!std::isfinite(value)) {
      is_first_non_finite |= extremes.has_non_finite == 0;
      extremes.has_non_finite = 1;
      continue;
    }
    own = {std::min(own[0], value), std::max(own[1], value)};
    rank(extremes.sides[0], firsts[0], value);
    rank(extremes.sides[1], firsts[1], -value);
  }
  u32 bits = is_first_non_finite ? 1U << 2 * kRanks : 0;
  for (size_t place = 0; place < 2 * kRanks; ++place)
    bits |= firsts[place / kRanks][place % kRanks] ? 1U << place : 0;
  return bits;
}

}  // namespace

CUWHY_PYTHON_API int cuwhy_knowledge_at(u64 address) noexcept {
  return static_cast<int>(device::knowledge_at(address));
}
CUWHY_PYTHON_API void cuwhy_set_knowledge(u64 address, int knowledge) noexcept {
  device::set_knowledge(address, static_cast<device::Knowledge>(knowledge));
}
CUWHY_PYTHON_API u64 cuwhy_birth_of(u64 address) noexcept { return device::birth_of(address); }
CUWHY_PYTHON_API device::MemoryUse* cuwhy_watch_memory_use() noexcept { return &device::watch_memory_use(); }

// Makes host memory read as zeros, without touching whole pages. Those of a file keep its contents.
CUWHY_PYTHON_API void cuwhy_clear_lazily(u8* data, u64 size) noexcept {
  constexpr u64 kPage = 4096;
  const u64 lead = std::min(size, -reinterpret_cast<u64>(data) % kPage);
  const u64 pages = (size - lead) / kPage * kPage;
  std::memset(data, 0, lead);
  madvise(data + lead, pages, MADV_DONTNEED);
  std::memset(data + lead + pages, 0, size - lead - pages);
}

// Adds a batch's values to `state`, which is an `Extremes` and then room for their own least and greatest.
// Returns a bit for each of its seven numbers that they have set.
CUWHY_PYTHON_API u32 cuwhy_take_in_values(const void* data, u64 count, int type, double* state) noexcept {
  constexpr std::array kByType = {take_in<i64>, take_in<i32>,    take_in<i16>,  take_in<i8>,
                                  take_in<u8>,  take_in<double>, take_in<float>};
  Extremes extremes{};
  std::array<double, 2> own{};
  std::memcpy(&extremes, state, sizeof extremes);
  const u32 bits = kByType.at(type)(data, count, extremes, own);
  std::memcpy(state, &extremes, sizeof extremes);
  std::memcpy(state + sizeof extremes / sizeof(double), own.data(), sizeof own);
  return bits;
}

}  // namespace cuwhy
