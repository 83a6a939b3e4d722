#pragma once

#include <cstdlib>
#include <optional>

namespace cuwhy::session {

// Set by torchrun, Open MPI, MPICH and Slurm. The innermost launcher comes first.
inline std::optional<int> launcher_rank() {
  for (const char* name : {"RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID"}) {
    if (const char* value = std::getenv(name)) return static_cast<int>(std::strtol(value, nullptr, 10));
  }
  return std::nullopt;
}

}  // namespace cuwhy::session
