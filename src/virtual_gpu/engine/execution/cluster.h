// The blocks of one cluster, which take turns on one thread and can reach each other's shared memory.
#pragma once

#include <vector>

#include "virtual_gpu/engine/launch.h"

namespace cuwhy::engine {

// By rank. Null for a block that has exited.
using Cluster = std::vector<Block*>;

inline u32 rank_in_cluster(const LaunchConfig& config, u64 block) {
  const Dim3 size = config.cluster_size();
  const Dim3 index = coordinates(block, config.grid);
  return index[0] % size[0] + size[0] * (index[1] % size[1] + size[1] * (index[2] % size[2]));
}

// The linear index of the block of that rank, in the cluster that holds `block`.
inline u64 block_of_rank(const LaunchConfig& config, u64 block, u32 rank) {
  const Dim3 size = config.cluster_size();
  const Dim3 step = coordinates(rank, size);
  Dim3 index = coordinates(block, config.grid);
  for (size_t axis = 0; axis < index.size(); ++axis) index[axis] += step[axis] - index[axis] % size[axis];
  return index[0] + config.grid[0] * (index[1] + u64{config.grid[1]} * index[2]);
}

}  // namespace cuwhy::engine
