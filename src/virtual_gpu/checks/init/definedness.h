// Which bits of one allocation or array are undefined. A line that is wholly written, or not at all, costs
// one byte; only the others have a bit for each bit.
#pragma once

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <optional>
#include <vector>

#include "virtual_gpu/checks/init/origin.h"

namespace cuwhy::checks {

// Threads may use different bytes at once, except in `reset` and `settle`. Methods throw std::bad_alloc.
class Definedness {
 public:
  // All undefined, or all defined if there is no origin.
  void reset(u64 size, SharedOrigin origin);
  // Notices what has become defined, which makes it cheaper to ask.
  void settle();

  const SharedOrigin& own_origin() const { return own_; }
  bool all_defined() const { return defined_prefix_.load(std::memory_order_relaxed) >= size_; }
  std::optional<u64> first_undefined(u64 offset, u64 size) const;
  // The same, where arithmetic has used the value.
  std::optional<u64> first_computed(u64 offset, u64 size) const;

  // Also notices the lines that have become defined, so no other thread may be using the memory.
  bool settles_as_defined(u64 offset, u64 size);

  // An aligned access, which lies within one line.
  bool is_defined(u64 offset, u32 size) const {
    const State state = state_of(offset / kLine);
    if (state != kMixed) return state == kDefined;
    if (size == 4) return word_at<u32>(offset) == 0;
    return size == 8 ? word_at<u64>(offset) == 0 : !first_undefined(offset, size);
  }

  // The same kind of access.
  void define_element(u64 offset, u32 size) {
    const State state = state_of(offset / kLine);
    if (state == kDefined) return;
    if (state != kMixed) make_mixed(offset / kLine);
    u8* const bits = bits_.get() + offset;
    size == 4 ? std::memset(bits, 0, 4) : size == 8 ? std::memset(bits, 0, 8) : std::memset(bits, 0, size);
  }

  void define(u64 offset, u64 size);

  // Of up to eight bytes. A set bit is undefined.
  u64 bits(u64 offset, u32 size) const;
  void set_bits(u64 offset, u32 size, u64 bits, const SharedOrigin& origin);
  // Of an undefined byte.
  SharedOrigin origin_at(u64 offset) const;
  void copy(u64 offset, const Definedness& source, u64 source_offset, u64 size);

 private:
  static constexpr u64 kLine = 128;
  static constexpr u64 kBytesPerOrigin = 4;

  enum State : u8 { kUntouched, kBusy, kDefined, kMixed };

  State state_of(u64 line) const {
    return static_cast<State>(__atomic_load_n(&states_[line], __ATOMIC_ACQUIRE));
  }
  template <class Word>
  Word word_at(u64 offset) const {
    Word word = 0;
    std::memcpy(&word, bits_.get() + offset, sizeof word);
    return word;
  }
  u8* origin_numbers() const { return bits_.get() + states_.size() * kLine; }

  State steady_state(u64 line) const;
  void make_mixed(u64 line);
  u8* prepare_to_undefine(u64 offset, u64 size, const SharedOrigin& origin);

  struct Free {
    void operator()(u8* bytes) const { std::free(bytes); }
  };

  u64 size_ = 0;
  std::atomic<u64> defined_prefix_ = 0;
  std::vector<u8> states_;
  SharedOrigin own_;
  mutable std::mutex mutex_;
  std::atomic<bool> has_bits_ = false;
  // Of mixed lines, and then for each word 0 or 1 + an index into `foreign_`.
  std::unique_ptr<u8, Free> bits_;
  std::vector<SharedOrigin> foreign_;  // Of values that were copied here.
};

}  // namespace cuwhy::checks
