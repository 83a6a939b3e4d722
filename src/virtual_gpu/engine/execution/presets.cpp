#include "virtual_gpu/engine/execution/presets.h"

#include <cstring>

#include "virtual_gpu/engine/execution/cluster.h"

namespace cuwhy::engine {
namespace {

u64 parameter(const Preset& preset, const LaunchConfig& config) {
  u64 value = 0;
  if (preset.value + size_of(preset.type) <= config.parameters.size()) {
    std::memcpy(&value, &config.parameters[preset.value], size_of(preset.type));
  }
  const u32 unused = 64 - bits_of(preset.type);
  if (is_signed(preset.type)) value = static_cast<i64>(value << unused) >> unused;
  return preset.slot.wide ? value : static_cast<u32>(value);
}

void set_thread_index(Slot slot, u64 axis, const Dim3& size, Registers& registers) {
  const u64 threads = volume(size);
  if (size[axis] == 1) return registers.write(slot, {});
  if (size[axis] == threads) return registers.write(slot, {0, 1, kWarpSize});
  const Affine guess{0, coordinates(1, size)[axis], coordinates(kWarpSize, size)[axis]};
  bool fits = true;
  u32* lanes = registers.lanes_to_write<u32>(slot);
  Dim3 thread{};
  for (u32 lane = 0; lane < threads; ++lane) {
    lanes[lane] = thread[axis];
    fits &= thread[axis] == guess.at(lane);
    for (u32 carry = 0; carry < 3 && ++thread[carry] == size[carry]; ++carry) thread[carry] = 0;
  }
  if (fits) registers.write(slot, guess);
}

Affine launch_value(const Preset& preset, const LaunchConfig& config) {
  using enum Preset::Kind;
  switch (preset.kind) {
    case Parameter:
      return {parameter(preset, config)};
    case BlockSize:
      return {config.block[preset.value]};
    case GridSize:
      return {config.grid[preset.value]};
    case Lane:
      return {0, 1, 0};
    case Warp:
      return {0, 0, 1};
    case DynamicShared:
      return {config.dynamic_shared_bytes};
    case TotalShared:
      return {config.dynamic_shared_bytes + config.kernel->static_shared_bytes};
    case Multiprocessors:
      return {config.multiprocessors};
    case ClusterSize:
      return {config.cluster_size()[preset.value]};
    case ClusterCount:
      return {config.grid[preset.value] / config.cluster_size()[preset.value]};
    case ClusterBlocks:
      return {volume(config.cluster_size())};
    case HasClusters:
      return {config.cluster[0] != 0 ? ~0U : 0};
    case GridWorkspace:
      return {static_cast<u32>(config.grid_workspace >> preset.value)};
    default:
      return {preset.value};
  }
}

}  // namespace

void set_launch_preset(const Preset& preset, const LaunchConfig& config, Registers& registers) {
  if (preset.kind == Preset::Kind::ThreadIndex) {
    set_thread_index(preset.slot, preset.value, config.block, registers);
  } else {
    registers.write(preset.slot, launch_value(preset, config));
  }
  registers.keep_for_launch(preset.slot);
}

u64 block_preset(const Preset& preset, const LaunchConfig& config, u64 block) {
  if (preset.kind == Preset::Kind::Multiprocessor) return block % config.multiprocessors;
  if (preset.kind == Preset::Kind::RankInCluster) return rank_in_cluster(config, block);
  if (preset.kind != Preset::Kind::BlockIndex) {
    const u32 index = coordinates(block, config.grid)[preset.value];
    const u32 size = config.cluster_size()[preset.value];
    return preset.kind == Preset::Kind::ClusterIndex ? index / size : index % size;
  }
  if (block < config.grid[0]) return preset.value == 0 ? block : 0;
  return coordinates(block, config.grid)[preset.value];
}

}  // namespace cuwhy::engine
