#include "virtual_gpu/engine/execution/block_memory.h"

#include "virtual_gpu/engine/execution/block.h"
#include "virtual_gpu/engine/execution/registers.h"
#include "virtual_gpu/engine/heap.h"
#include "virtual_gpu/engine/windows.h"
#include "virtual_gpu/memory/pieces.h"

namespace cuwhy::engine {

void BlockMemory::start_launch(const Program& program, const LaunchConfig& config, u32 lanes) {
  program_ = &program;
  config_ = &config;
  lanes_ = lanes;
  used_host_memory_ = false;
  forget_allocations();
  size_t end = 0;
  const auto size_of_array = [&](const Array& array) {
    return array.dynamic ? config.dynamic_shared_bytes : array.size;
  };
  for (const Array& array : program.shared_arrays)
    end = std::max<size_t>(end, size_t{array.offset} + size_of_array(array));
  shared_.resize(end);
  shared_regions_.clear();
  for (const Array& array : program.shared_arrays) {
    shared_regions_.push_back({kSharedWindow + shared_address(shared_regions_.size()), size_of_array(array),
                               shared_.data() + array.offset});
  }
}

void BlockMemory::start_block() {
  std::fill(shared_.begin(), shared_.end(), 0);
  frames_.clear();
}

Region BlockMemory::region_at(u64 address, Space space, AccessKind kind) {
  switch (window_of(address)) {
    case kSharedWindow: {
      const u64 array = shared_array_at(address);
      if (space != Space::Shared && space != Space::Generic) return {};
      return array < shared_regions_.size() ? shared_regions_[array] : remote_region(array);
    }
    case kLocalWindow:
      return space == Space::Global ? Region{} : local_region(address);
    case kParamWindow:
      return kind == AccessKind::Read ? parameter_region(parameter_at(address)) : Region{};
    default:
      return space == Space::Local ? Region{} : global_region(address, kind);
  }
}

Region BlockMemory::global_region(u64 address, AccessKind kind) {
  const u64 range = address >> memory::kRangeBits;
  const u32 kind_bit = 1U << static_cast<u32>(kind);
  Recent& recent = recent_[range % recent_.size()];
  const bool is_recent = recent.region.address >> memory::kRangeBits == range;
  if (is_recent && (recent.kinds & kind_bit) != 0) return recent.region;
  if ((recent.kinds_inside & kind_bit) != 0 && recent.region.contains(address, 1)) return recent.region;
  const memory::Extent extent = config_->memory->extent_at(address);
  if (extent.kind == memory::Kind::Reserved) return mapped_region(extent, address, kind, recent);
  if (heap != nullptr && heap->awaits_release(extent.address)) return {};
  if (has_host_address(extent.kind)) {
    used_host_memory_ = true;
  } else if ((extent.device != config_->device && (config_->peers >> extent.device & 1) == 0) ||
             (extent.kind == memory::Kind::Constant && kind != AccessKind::Read)) {
    return {};
  }
  if (config_->observer != nullptr && extent.data != nullptr)
    config_->observer->reaching(extent, kind, address);
  if (extent.has_pieces) return piece_region(extent, address, kind, recent);
  const Region region{extent.address, extent.size, extent.data};
  if (extent.address >= memory::kFirstDeviceAddress)
    recent = {region, (is_recent ? recent.kinds : 0) | kind_bit};
  return region;
}

// Peer access counts for nothing here.
[[gnu::noinline]] Region BlockMemory::mapped_region(const memory::Extent& stretch, u64 address,
                                                    AccessKind kind, Recent& recent) {
  const memory::Run run = config_->memory->reservation_at(address)->run_at(address);
  if (!run.grants.allow(u64{1} << config_->device, kind != AccessKind::Read)) return {};
  if (config_->observer != nullptr) config_->observer->reaching(stretch, kind, address);
  const u32 earlier_kinds = recent.region.address == run.address ? recent.kinds_inside : 0;
  recent = {.region = {run.address, run.size, run.data},
            .kinds_inside = earlier_kinds | 1U << static_cast<u32>(kind)};
  return recent.region;
}

[[gnu::noinline]] Region BlockMemory::piece_region(const memory::Extent& pool, u64 address, AccessKind kind,
                                                   Recent& recent) {
  const auto piece = config_->memory->pieces_at(address)->around(address, {pool.address, pool.size});
  recent = {.region = {piece.address, piece.size, pool.data + (piece.address - pool.address)},
            .kinds_inside = 1U << static_cast<u32>(kind)};
  return recent.region;
}

Region BlockMemory::remote_region(u64 array) const {
  const u64 rank = array / kArraysOfRank - 1;
  if (!cluster || rank >= cluster->size() || (*cluster)[rank] == nullptr) return {};
  const auto& theirs = (*cluster)[rank]->memory.shared_regions_;
  if (array % kArraysOfRank >= theirs.size()) return {};
  Region region = theirs[array % kArraysOfRank];
  region.address += (rank + 1) * kRankPitch;
  return region;
}

Region BlockMemory::parameter_region(u64 number) const {
  if (number >= config_->kernel->parameters.size()) return {};
  const auto [offset, size] = config_->kernel->parameters[number];
  if (u64{offset} + size > config_->parameters.size()) return {};
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): only reads get this far.
  return {parameter_address(number, offset), size, const_cast<u8*>(config_->parameters.data()) + offset};
}

Region BlockMemory::local_region(u64 address) {
  const u32 array = local_array_at(address);
  const u32 depth = local_depth_at(address);
  // Calls make the frames below the first, so a stray address cannot claim memory for one.
  if (array >= program_->local_arrays.size() || (depth > 0 && depth >= frames_.size())) return {};
  return {local_address(array, depth), program_->local_arrays[array].size, local_array(array, depth, 0),
          program_->frame_bytes};
}

void BlockMemory::make_frames(u32 depth) {
  while (frames_.size() <= depth) frames_.emplace_back(size_t{program_->frame_bytes} * lanes_);
}

u8* BlockMemory::local_array(u32 array, u32 depth, u32 lane) {
  make_frames(depth);
  return frames_[depth].data() + size_t{program_->frame_bytes} * lane + program_->local_arrays[array].offset;
}

const u8* BlockMemory::readable(u64 address, u64 size, u32 lane) {
  const Region region = region_at(address, Space::Generic, AccessKind::Read);
  return region.contains(address, size) ? region.pointer(address, lane) : nullptr;
}

u64 BlockMemory::fingerprint() const {
  u64 hash = fold_bytes(0, shared_.data(), shared_.size());
  for (const auto& frame : frames_) hash = fold_bytes(hash, frame.data(), frame.size());
  return hash;
}

}  // namespace cuwhy::engine
