// What one piece of a stream's work did to one allocation.
#pragma once

#include <string>
#include <vector>

#include "virtual_gpu/device/work/byte_set.h"
#include "virtual_gpu/memory/address_space.h"

namespace cuwhy::device {

// A poll is a load that expects others to change the value.
enum class Use : u8 { Read, Poll, Write, Atomic };

constexpr bool writes(Use use) { return use >= Use::Write; }

// python/cuwhy/ops/executors/work.py has the same numbers.
enum class Elements : u8 { Unknown, NoFloats, Half, Bfloat, Single, Double };

struct Touch {
  memory::Extent extent;
  Use use{};
  Elements elements{};
  ByteSet bytes;   // Exact only under the stream check. Otherwise it may hold more, or be empty if unknown.
  ByteSet sample;  // Otherwise, some bytes that it did touch.
};

// Where the values that it wrote came from.
enum class Values : u8 { Moved, FromHost, Computed };

struct Work {
  // One of these is set.
  const char* kernel = nullptr;  // Mangled.
  const char* call = nullptr;
  const char* host_operator = nullptr;

  Values values = Values::Moved;
  bool may_write_nan = true;
  bool has_infinite_scalar = false;
  bool may_signal = false;  // A kernel with fences, atomics or volatile stores, for which the host may poll.
  bool triggers_dependents = false;
  std::vector<Touch> touches;
  std::vector<Touch> early_touches;  // Of a dependent launch: before it waited for the kernel before it.

  // What a finding calls it.
  std::string title() const;
};

}  // namespace cuwhy::device
