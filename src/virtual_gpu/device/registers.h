// How many registers a kernel's threads take on this GPU, which decides the largest block that it launches
// with.
#pragma once

#include <string>

#include "core/support/integers.h"

namespace cuwhy::engine {
struct Kernel;
}

namespace cuwhy::device {

class Library;

struct Registers {
  enum class Source : u8 { MachineCode, Ptxas, Loop };

  u32 count = 0;  // 0 if it is unknown, or any block fits.
  Source source = Source::MachineCode;
  u32 possible = 0;         // Without ptxas, how many it may be.
  std::string complaint{};  // Of a ptxas that refused.
  bool is_skipped = false;  // Any of its blocks fits, so ptxas was not asked.
};

// Whether one block fits is often plain without ptxas. How many fit at once is not.
enum class Question : u8 { OneBlock, Occupancy };

// It may run ptxas.
Registers count_registers(Library& library, int device, const engine::Kernel& kernel, Question question);

}  // namespace cuwhy::device
