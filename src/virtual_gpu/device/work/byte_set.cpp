#include "virtual_gpu/device/work/byte_set.h"

#include <emmintrin.h>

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

ByteSet ByteSet::first_run() const {
  u64 end = has_gaps() ? begin_ : end_;
  while (end < end_ && (word(end / kBits) >> end % kBits & 1) != 0) ++end;
  return {begin_, end};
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
    : size_(size),
      bits_(static_cast<u64*>(std::calloc(size / kBits + 1, sizeof(u64))), std::free),
      cells_(nullptr, std::free) {
  if (!bits_) throw std::bad_alloc();
}

void ByteMarks::mark(u64 begin, u64 end) {
  end = std::min(end, size_);
  if (begin >= end) return;
  note_reach(begin, end);
  u64* const bits = bits_.get();
  const u64 last = (end - 1) / kBits;
  for (const u64 number : {begin / kBits, last}) {
    const std::atomic_ref<u64> word(bits[number]);
    const u64 mask = mask_in(number, begin, end);
    if (mask == kAll) {
      word.store(kAll, std::memory_order_relaxed);
    } else if ((word.load(std::memory_order_relaxed) & mask) != mask) {
      word.fetch_or(mask, std::memory_order_relaxed);
    }
  }
  for (u64 number = begin / kBits + 1; number < last; ++number)
    std::atomic_ref(bits[number]).store(kAll, std::memory_order_relaxed);
}

u8* ByteMarks::cells() {
  std::call_once(has_cells_, [this] {
    cells_.reset(static_cast<u8*>(std::calloc(size_ / kBits + 1, kBits / kCell)));
    if (!cells_) throw std::bad_alloc();
  });
  return cells_.get();
}

void ByteMarks::note_reach(u64 begin, u64 end) {
  const u64 first = begin / kBits;
  const u64 last = (end - 1) / kBits;
  for (u64 known = first_word_; first < known;)
    first_word_.compare_exchange_weak(known, first - first % kCoarseWords);
  for (u64 known = end_word_; last >= known;)
    end_word_.compare_exchange_weak(known, round_up(last + 1, kCoarseWords));
}

void ByteMarks::fold_cells(u64 first, u64 end) {
  for (u64 number = first; number < end; ++number) {
    const auto* sixteen = reinterpret_cast<const __m128i*>(&cells_[number * (kBits / kCell)]);
    u64 word = static_cast<u32>(_mm_movemask_epi8(_mm_loadu_si128(sixteen)));
    if (word == 0) continue;
    // Each bit moves to four times its place, and fills its nibble.
    word = (word | word << 24) & 0x0000'00FF'0000'00FF;
    word = (word | word << 12) & 0x000F'000F'000F'000F;
    word = (word | word << 6) & 0x0303'0303'0303'0303;
    word = (word | word << 3) & 0x1111'1111'1111'1111;
    bits_[number] |= word * 0xF;
  }
}

ByteSet ByteMarks::marked() {
  u64 first = first_word_;
  u64 end = std::min(end_word_.load(), size_ / kBits + 1);
  if (first >= end) return {};
  if (cells_) fold_cells(first, end);
  while (bits_[first] == 0) ++first;
  while (bits_[end - 1] == 0) --end;
  ByteSet set(first * kBits + std::countr_zero(bits_[first]), end * kBits - std::countl_zero(bits_[end - 1]));
  u64 between = kAll;
  for (u64 number = first + 1; number + 1 < end; ++number) between &= bits_[number];
  if (between != kAll || bits_[first] != set.word(first) || bits_[end - 1] != set.word(end - 1))
    set.bits_.assign(&bits_[first], &bits_[end - 1] + 1);
  return set;
}

}  // namespace cuwhy::device
