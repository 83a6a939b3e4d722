#include "virtual_gpu/checks/init/definedness.h"

#include <algorithm>
#include <array>
#include <new>
#include <thread>

namespace cuwhy::checks {
namespace {

// Eight bytes at a time, since most ranges have no other.
const u8* find_other_than(const u8* next, const u8* end, u8 value) {
  const u64 same = value * (~u64{0} / 0xFF);
  for (u64 word = 0; end - next >= 8; next += 8) {
    std::memcpy(&word, next, sizeof word);
    if (word != same) break;
  }
  while (next != end && *next == value) ++next;
  return next;
}

}  // namespace

void Definedness::reset(u64 size, SharedOrigin origin) {
  const u64 lines = round_up(size, kLine) / kLine;
  if (lines != states_.size()) {
    has_bits_ = false;
    bits_.reset();
  }
  size_ = size;
  states_.assign(lines, origin ? kUntouched : kDefined);
  defined_prefix_ = origin ? 0 : size;
  own_ = std::move(origin);
  foreign_.clear();
}

void Definedness::settle() {
  const u64 known = defined_prefix_;
  if (known >= size_) return;
  defined_prefix_ = first_undefined(known, size_ - known).value_or(size_);
  if (!all_defined()) return;
  std::fill(states_.begin(), states_.end(), kDefined);
  has_bits_ = false;
  bits_.reset();
  foreign_.clear();
}

Definedness::State Definedness::steady_state(u64 line) const {
  State state = state_of(line);
  for (; state == kBusy; state = state_of(line)) std::this_thread::yield();
  return state;
}

std::optional<u64> Definedness::first_undefined(u64 offset, u64 size) const {
  const u64 end = offset + size;
  const u8* const last_state = states_.data() + round_up(end, kLine) / kLine;
  for (offset = std::max(offset, defined_prefix_.load(std::memory_order_relaxed)); offset < end;) {
    const u64 line = find_other_than(states_.data() + offset / kLine, last_state, kDefined) - states_.data();
    offset = std::max(offset, line * kLine);
    if (offset >= end) break;
    const State state = steady_state(line);
    if (state == kUntouched) return offset;
    const u64 stop = std::min(end, (line + 1) * kLine);
    if (state == kMixed) {
      const u64 found = find_other_than(bits_.get() + offset, bits_.get() + stop, 0) - bits_.get();
      if (found < stop) return found;
    }
    offset = stop;
  }
  return std::nullopt;
}

bool Definedness::settles_as_defined(u64 offset, u64 size) {
  u8* const end = states_.data() + round_up(offset + size, kLine) / kLine;
  for (const u8* state = states_.data() + offset / kLine;
       (state = find_other_than(state, end, kDefined)) != end;) {
    const u64 line = state - states_.data();
    if (first_undefined(line * kLine, std::min(kLine, size_ - line * kLine))) {
      const u64 from = std::max(offset, line * kLine);
      if (first_undefined(from, std::min(offset + size, (line + 1) * kLine) - from)) return false;
    } else {
      states_[line] = kDefined;
    }
    ++state;
  }
  return true;
}

std::optional<u64> Definedness::first_computed(u64 offset, u64 size) const {
  const auto is_computed = [](const SharedOrigin& origin) { return origin && !origin->computed; };
  if (std::none_of(foreign_.begin(), foreign_.end(), is_computed)) return std::nullopt;
  for (const u64 end = offset + size; offset < end;) {
    const auto found = first_undefined(offset, end - offset);
    if (!found || is_computed(origin_at(*found))) return found;
    offset = round_up(*found + 1, state_of(*found / kLine) == kMixed ? kBytesPerOrigin : kLine);
  }
  return std::nullopt;
}

void Definedness::make_mixed(u64 line) {
  if (!has_bits_.load(std::memory_order_acquire)) {
    const std::lock_guard lock(mutex_);
    if (!bits_)
      bits_.reset(static_cast<u8*>(std::malloc(states_.size() * (kLine + kLine / kBytesPerOrigin))));
    if (!bits_) throw std::bad_alloc();
    has_bits_.store(true, std::memory_order_release);
  }
  const std::atomic_ref<u8> cell(states_[line]);
  for (u8 state = steady_state(line); state != kMixed; state = steady_state(line)) {
    if (!cell.compare_exchange_strong(state, kBusy)) continue;
    std::memset(bits_.get() + line * kLine, state == kDefined ? 0 : 0xFF, kLine);
    std::memset(origin_numbers() + line * kLine / kBytesPerOrigin, 0, kLine / kBytesPerOrigin);
    cell.store(kMixed, std::memory_order_release);
  }
}

void Definedness::define(u64 offset, u64 size) {
  const auto define_part = [this](u64 from, u64 to) {
    if (from == to || state_of(from / kLine) == kDefined) return;
    make_mixed(from / kLine);
    std::memset(bits_.get() + from, 0, to - from);
  };
  const u64 end = offset + size;
  const u64 first_whole = round_up(offset, kLine) / kLine;
  const u64 end_whole = end == size_ ? states_.size() : end / kLine;
  define_part(offset, std::min(end, first_whole * kLine));
  if (first_whole > end_whole) return;
  std::memset(states_.data() + first_whole, kDefined, end_whole - first_whole);
  define_part(std::min(end, end_whole * kLine), end);
}

u64 Definedness::bits(u64 offset, u32 size) const {
  u64 result = 0;
  for (u64 at = offset + size; at-- > offset;) {
    const State state = steady_state(at / kLine);
    result = result << 8 | (state == kMixed ? bits_.get()[at] : state == kDefined ? 0 : 0xFF);
  }
  return result;
}

// Within one line. Returns where its bits go.
u8* Definedness::prepare_to_undefine(u64 offset, u64 size, const SharedOrigin& origin) {
  constexpr size_t kMostForeign = 255;
  make_mixed(offset / kLine);
  const std::lock_guard lock(mutex_);
  size_t number = 0;
  if (origin != own_) {
    number = std::find(foreign_.begin(), foreign_.end(), origin) - foreign_.begin() + 1;
    if (number > kMostForeign) foreign_.pop_back();
    if (number > foreign_.size()) foreign_.push_back(origin);
  }
  std::fill(origin_numbers() + offset / kBytesPerOrigin,
            origin_numbers() + (offset + size - 1) / kBytesPerOrigin + 1, std::min(number, kMostForeign));
  defined_prefix_.store(std::min(defined_prefix_.load(), offset), std::memory_order_relaxed);
  return bits_.get() + offset;
}

void Definedness::set_bits(u64 offset, u32 size, u64 bits, const SharedOrigin& origin) {
  if (bits == 0) return define(offset, size);
  std::memcpy(prepare_to_undefine(offset, size, origin), &bits, size);
}

SharedOrigin Definedness::origin_at(u64 offset) const {
  if (steady_state(offset / kLine) != kMixed) return own_;
  const std::lock_guard lock(mutex_);
  const u8 number = origin_numbers()[offset / kBytesPerOrigin];
  return number == 0 ? own_ : foreign_[number - 1];
}

void Definedness::copy(u64 offset, const Definedness& source, u64 source_offset, u64 size) {
  for (u64 done = 0; done < size;) {
    const u64 from = source.first_undefined(source_offset + done, size - done).value_or(source_offset + size);
    const u64 to = offset + (from - source_offset);
    define(offset + done, to - offset - done);
    const u64 length = std::min({source_offset + size - from, kLine - from % kLine, kLine - to % kLine});
    if (length == 0) return;
    std::array<u8, kLine> bits;
    bits.fill(0xFF);
    if (source.steady_state(from / kLine) == kMixed)
      std::memcpy(bits.data(), source.bits_.get() + from, length);
    std::memcpy(prepare_to_undefine(to, length, source.origin_at(from)), bits.data(), length);
    done = to - offset + length;
  }
}

}  // namespace cuwhy::checks
