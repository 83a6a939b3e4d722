// Decides when one worker's blocks run compiled code, and when more is worth compiling.
#pragma once

#include <vector>

#include "virtual_gpu/engine/launch.h"
#include "virtual_gpu/engine/program.h"

namespace cuwhy::engine {

struct EntryPoint;
struct Outcome;
struct CompiledTrace;

class TraceRunner {
 public:
  void start_launch(const LaunchConfig& config);

  bool are_enabled() const { return enabled_; }
  // Runs a compiled trace from here, if one fits. No thread of the block may be waiting.
  const Outcome* take(Place place, Block& block);
  // The op at which to try again, after none was taken. It may lie past the basic block.
  u32 next_chance(Place place) const;
  u64 taken() const { return taken_; }

 private:
  // Of one entry point in this launch.
  struct Tally {
    u16 misses = 0;  // Since the last attempt to compile.
    i16 credit = 0;  // Rises with each trace that fits, and falls with each that does not.
    bool given_up = false;
  };

  const Outcome* try_each(u32 entry_point, Block& block);
  bool fits_and_ran(const CompiledTrace& trace, Block& block);
  bool is_time_to_compile(u32 entry_point);

  const LaunchConfig* config_ = nullptr;
  EntryPoint* entry_points_ = nullptr;
  std::vector<Tally> tallies_;
  std::vector<u64> cells_;
  bool enabled_ = false;
  u64 taken_ = 0;
};

}  // namespace cuwhy::engine
