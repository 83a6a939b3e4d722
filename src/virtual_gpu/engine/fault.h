// What went wrong in a kernel, as the engine saw it. src/virtual_gpu/checks turns it into a finding.
#pragma once

#include <optional>
#include <string>

#include "core/support/integers.h"

namespace cuwhy::engine {

enum class Space : u8 { Generic, Global, Shared, Local, Constant, Param };
enum class AccessKind : u8 { Read, Write, Atomic };

struct Fault {
  enum class Kind : u8 {
    BadAddress,
    Misaligned,
    Assert,
    Trap,
    BadCall,  // Through a pointer that is no function's.
    StackOverflow,
    BadFree,     // Of what device-side `malloc` did not return, or has back.
    BadOperand,  // A descriptor or a handle that a GPU would reject. `text` says why.
    Deadlock,    // Every thread of a block waits.
    Livelock,    // The state repeats.
    // These two are limits of ours, not faults of the program.
    StepLimit,
    Unsupported,
  };

  Kind kind{};
  u32 op = 0;          // Index into the program.
  u32 position = ~0U;  // Index into the program's source positions.
  u64 block = 0;       // Linear, x fastest.
  u32 thread = 0;      // Linear, x fastest.
  u32 threads = 1;

  AccessKind access{};
  Space space{};
  u64 address = 0;  // Generic.
  u32 size = 0;
  u32 alignment = 1;

  std::string text;  // The assertion, or what is unsupported.
  std::string file;  // Of an assertion.
  u32 line = 0;
  std::optional<u32> used_at;  // For a read just past an allocation: the position that used its value.
};

}  // namespace cuwhy::engine
