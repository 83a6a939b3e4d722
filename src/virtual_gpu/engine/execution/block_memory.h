// Every memory that a block can reach: its shared and local arrays, the parameters, and global memory.
#pragma once

#include <memory>
#include <vector>

#include "virtual_gpu/engine/execution/cluster.h"
#include "virtual_gpu/engine/launch.h"
#include "virtual_gpu/engine/program.h"
#include "virtual_gpu/engine/windows.h"

namespace cuwhy::engine {

// One array or allocation. Its size is 0 where there is none, or where it may not be used in that way.
struct Region {
  u64 address = 0;
  u64 size = 0;
  u8* data = nullptr;
  u64 lane_pitch = 0;  // Each thread has its own copy of a local array.

  bool contains(u64 start, u64 bytes) const {
    return start - address < size && bytes <= size - (start - address);
  }
  u8* pointer(u64 start, u32 lane) const { return data + (start - address) + lane * lane_pitch; }
};

class BlockMemory {
 public:
  void start_launch(const Program& program, const LaunchConfig& config, u32 lanes);
  // What an earlier block left behind depends on which worker ran it, and findings must not.
  void start_block();

  // Whether a shared address lies in another block of the cluster.
  bool is_remote(u64 address) const { return cluster && shared_array_at(address) >= kArraysOfRank; }
  // The region that owns this generic address's range.
  Region region_at(u64 address, Space space, AccessKind kind);
  void make_frames(u32 depth);
  u8* local_array(u32 array, u32 depth, u32 lane);
  // Null unless all the bytes may be read.
  const u8* readable(u64 address, u64 size, u32 lane);

  bool used_host_memory() const { return used_host_memory_; }
  void forget_host_memory() { used_host_memory_ = false; }
  // The host may have freed some while the launch was stuck.
  void forget_allocations() { recent_ = {}; }
  u64 fingerprint() const;

  // The launch sets these. A block that is run by itself has neither.
  std::shared_ptr<Cluster> cluster;
  Heap* heap = nullptr;

 private:
  // A device allocation that was looked up before, and the ways in which it may be used.
  struct Recent {
    Region region;
    u32 kinds = 0;
    u32 kinds_inside = 0;  // Instead, for a run of mappings: other addresses of its range are not its own.
  };

  Region global_region(u64 address, AccessKind kind);
  Region mapped_region(const memory::Extent& stretch, u64 address, AccessKind kind, Recent& recent);
  Region local_region(u64 address);
  Region remote_region(u64 array) const;
  Region parameter_region(u64 number) const;
  Region piece_region(const memory::Extent& pool, u64 address, AccessKind kind, Recent& recent);

  const Program* program_ = nullptr;
  const LaunchConfig* config_ = nullptr;
  u32 lanes_ = 0;
  std::vector<u8> shared_;
  std::vector<Region> shared_regions_;
  std::vector<std::vector<u8>> frames_;  // By call depth, each with one frame a lane.
  std::array<Recent, 16> recent_{};
  bool used_host_memory_ = false;
};

}  // namespace cuwhy::engine
