// The init and race checks of one launch.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "core/finding/finding.h"
#include "virtual_gpu/engine/launch.h"

namespace cuwhy::checks {

class WrittenMemory;

class LaunchChecks {
 public:
  // Makes each block of a launch with this configuration report here. The init check needs `written`.
  LaunchChecks(engine::LaunchConfig& config, const WrittenMemory* written, bool races);
  ~LaunchChecks();

  // These are for a launch that has ended. The caller adds the host's side.
  std::vector<Finding> findings() const;
  std::optional<Unchecked> unchecked() const;

 private:
  struct State;
  class BlockChecker;

  std::unique_ptr<State> state_;
};

}  // namespace cuwhy::checks
