#include "inspect/data/census.h"

#include <emmintrin.h>

#include <map>
#include <set>

namespace cuwhy::data {
namespace {

template <class T>
T load(const char* data, u64 offset) {
  T value;
  std::memcpy(&value, data + offset * sizeof(T), sizeof(T));
  return value;
}

constexpr size_t kBlock = 64;

// A bit for each byte of a block that differs from the byte `distance` before it.
u64 changes_in(const char* block, size_t distance) {
  const auto vector_at = [](const char* bytes) {
    return _mm_loadu_si128(reinterpret_cast<const __m128i*>(bytes));
  };
  u64 same = 0;
#pragma GCC unroll 4
  for (size_t at = 0; at < kBlock; at += sizeof(__m128i)) {
    const __m128i equal = _mm_cmpeq_epi8(vector_at(block + at), vector_at(block + at - distance));
    same |= static_cast<u64>(_mm_movemask_epi8(equal)) << at;
  }
  return ~same;
}

// Calls `visit(bits, start, length)` for each run of equal elements. Masks are mostly long runs.
template <class T, class Visit>
void for_each_run(const char* data, u64 start, u64 end, Visit visit) {
  constexpr u64 kPerBlock = kBlock / sizeof(T);
  constexpr u64 kBitsOfElement = (1U << sizeof(T)) - 1;
  const auto end_run = [&](u64 at) {
    visit(load<T>(data, start), start, at - start);
    start = at;
  };
  u64 at = start + 1;
  for (; at + kPerBlock <= end; at += kPerBlock) {
    for (u64 changes = changes_in(data + at * sizeof(T), sizeof(T)); changes != 0;) {
      const size_t element = std::countr_zero(changes) / sizeof(T);
      changes &= ~(kBitsOfElement << element * sizeof(T));
      end_run(at + element);
    }
  }
  for (; at < end; ++at) {
    if (load<T>(data, at) != load<T>(data, start)) end_run(at);
  }
  if (start < end) end_run(end);
}

template <class Visit>
void for_each_run(const Mask& mask, u64 start, u64 end, Visit visit) {
  if (mask.width == 1) for_each_run<u8>(mask.data, start, end, visit);
  if (mask.width == 2) for_each_run<u16>(mask.data, start, end, visit);
  if (mask.width == 4) for_each_run<u32>(mask.data, start, end, visit);
  if (mask.width == 8) for_each_run<u64>(mask.data, start, end, visit);
}

class Counter {
 public:
  explicit Counter(const Mask& mask) : mask_(mask) {}

  void add(u64 bits, u64 start, u64 length) {
    u64*& count = bits < small_.size() ? small_[bits] : recent_for(bits);
    if (count == nullptr) count = find(bits, start);
    *count += length;
  }

  Census finish() const {
    Census census{.others = others_};
    for (const auto& entry : tallies_) census.tallies.push_back(entry.second);
    std::ranges::sort(census.tallies, {}, &Tally::first);
    return census;
  }

 private:
  u64*& recent_for(u64 bits) {
    auto& [known, count] = recent_[scramble(bits) % recent_.size()];
    if (known != bits) count = nullptr;
    known = bits;
    return count;
  }

  // Different bits can give one value, as NaNs and the two zeros do.
  u64* find(u64 bits, u64 start) {
    const Label value = mask_.value_of(bits) + 0;
    const bool odd = !is_small_whole(value);
    if (odd && odd_values_ == kMostOddValues && !tallies_.contains(value)) return &others_;
    const auto [entry, is_new] = tallies_.try_emplace(value, Tally{value, 0, start});
    odd_values_ += odd && is_new ? 1 : 0;
    return &entry->second.count;
  }

  const Mask& mask_;
  std::map<Label, Tally, LabelOrder> tallies_;
  size_t odd_values_ = 0;
  u64 others_ = 0;
  std::array<u64*, 256> small_{};
  std::array<std::pair<u64, u64*>, 1024> recent_{};
};

}  // namespace

Census take_census(const Mask& mask) {
  Counter counter(mask);
  for_each_run(mask, 0, mask.size(),
               [&](u64 bits, u64 start, u64 length) { counter.add(bits, start, length); });
  return counter.finish();
}

Texture texture_of(const Mask& mask, u64 focus) {
  constexpr u64 kSpreadRows = 24;
  constexpr u64 kFocusRows = 8;
  constexpr u64 kLongestRow = 4096;
  constexpr double kLeastRise = 3;  // Thin layers of consecutive classes are no ramp.
  Texture texture;
  if (mask.size() == 0) return texture;
  const u64 length = mask.axes_in_memory()[0];
  const u64 row_count = mask.size() / length;
  std::set<u64> rows;
  for (u64 step = 0; step < kSpreadRows; ++step) rows.insert(scramble(step + 1) % row_count);
  for (u64 step = 0; step < kFocusRows; ++step)
    rows.insert(std::min(focus / length + 2 * step, row_count - 1));

  const u64 taken = std::min(length, kLongestRow);
  const u64 column = std::min(focus % length - std::min(focus % length, taken / 2), length - taken);
  for (const u64 row : rows) {
    const u64 begin = row * length + column;
    std::array<double, 2> before{};  // The values of the last two runs.
    u64 runs = 0;
    bool after_single = false;
    for_each_run(mask, begin, begin + taken, [&](u64 bits, u64, u64 size) {
      const auto value = static_cast<double>(mask.value_of(bits));
      const bool rises =
          std::abs(value - before[0]) >= kLeastRise && (before[1] - before[0]) * (value - before[1]) > 0;
      if (++runs > 2 && after_single && rises) ++texture.ramps;
      before = {before[1], value};
      after_single = size == 1;
    });
    texture.edges += runs - 1;
    texture.pairs += taken - 1;
  }
  return texture;
}

}  // namespace cuwhy::data
