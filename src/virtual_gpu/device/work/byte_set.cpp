#include "virtual_gpu/device/work/byte_set.h"

#include <algorithm>
#include <bit>
#include <new>

namespace cuwhy::device {
namespace {

constexpr u64 kBits = 64;
constexpr u64 kAll = ~u64{0};
constexpr u64 kCoarseWords = 1024;

// The bits of one word that stand for the bytes from `begin` to `end`, which must reach into it.
u64 mask_in(u64 word, u64 begin, u64 end) {
  const u64 from_begin = begin > word * kBits ? kAll << begin % kBits : kAll;
  return end < (word + 1) * kBits ? from_begin & ~(kAll << end % kBits) : from_begin;
}

}  // namespace

u64 ByteSet::word(u64 number) const {
  return has_gaps() ? bits_[number - begin_ / kBits] : mask_in(number, begin_, end_);
}

std::optional<u64> ByteSet::first_shared_with(const ByteSet& other) const {
  const u64 begin = std::max(begin_, other.begin_);
  const u64 end = std::min(end_, other.end_);
  for (u64 number = begin / kBits; begin < end && number * kBits < end; ++number) {
    if (const u64 both = word(number) & other.word(number)) return number * kBits + std::countr_zero(both);
  }
  return std::nullopt;
}

// calloc leaves a large block's pages untouched.
ByteMarks::ByteMarks(u64 size)
    : size_(size), bits_(static_cast<u64*>(std::calloc(size / kBits + 1, sizeof(u64))), std::free) {
  if (!bits_) throw std::bad_alloc();
}

void ByteMarks::mark(u64 begin, u64 end) {
  end = std::min(end, size_);
  if (begin >= end) return;
  const u64 first = begin / kBits;
  const u64 last = (end - 1) / kBits;
  for (u64 number = first; number <= last; ++number) {
    const std::atomic_ref<u64> word(bits_[number]);
    const u64 mask = mask_in(number, begin, end);
    if (mask == kAll) {
      word.store(kAll, std::memory_order_relaxed);
    } else if ((word.load(std::memory_order_relaxed) & mask) != mask) {
      word.fetch_or(mask, std::memory_order_relaxed);
    }
  }
  for (u64 known = first_word_; first < known;)
    first_word_.compare_exchange_weak(known, first - first % kCoarseWords);
  for (u64 known = end_word_; last >= known;)
    end_word_.compare_exchange_weak(known, round_up(last + 1, kCoarseWords));
}

ByteSet ByteMarks::marked() const {
  u64 first = first_word_;
  u64 end = std::min(end_word_.load(), size_ / kBits + 1);
  if (first >= end) return {};
  while (bits_[first] == 0) ++first;
  while (bits_[end - 1] == 0) --end;
  ByteSet set(first * kBits + std::countr_zero(bits_[first]), end * kBits - std::countl_zero(bits_[end - 1]));
  for (u64 number = first; number < end; ++number) {
    if (bits_[number] == set.word(number)) continue;
    set.bits_.assign(&bits_[first], &bits_[end - 1] + 1);
    break;
  }
  return set;
}

}  // namespace cuwhy::device
