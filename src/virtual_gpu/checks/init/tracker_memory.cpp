// The tracker's side that follows accesses.
#include "virtual_gpu/checks/init/tracker.h"
#include "virtual_gpu/checks/kernel_access.h"
#include "virtual_gpu/checks/runs.h"
#include "virtual_gpu/engine/windows.h"

namespace cuwhy::checks {
namespace {

using engine::AccessKind;
using engine::Block;
using engine::Effect;
using engine::MemoryAccess;
using engine::Op;
using engine::Opcode;

u64 low_bytes(u32 count) { return ~u64{0} >> (64 - 8 * count); }

// Tiles in shared memory are mostly defined whole, and one question then does for all lanes.
bool reaches_only_defined(const Block& block, const MemoryAccess& access, Definedness& memory) {
  const engine::Targets& targets = access.targets;
  if (!targets.strided || targets.per_lane == access.size || access.lane != MemoryAccess::kAllActive ||
      engine::window_of(access.region.address) != engine::kSharedWindow)
    return false;
  const engine::Reach reach = engine::reach_of({0, targets.per_lane, targets.per_warp}, block.active());
  return memory.settles_as_defined(targets.base - access.region.data + reach.low,
                                   reach.high - reach.low + access.size);
}

[[gnu::flatten]] void define_all(const Block& block, const MemoryAccess& access, Definedness& memory,
                                 u64 start) {
  if (memory.all_defined() || reaches_only_defined(block, access, memory)) return;
  const u32 size = access.size;
  for_each_run(
      block.active(), access,
      [&](u32, u32 lanes, u64 offset) { memory.define(start + offset, u64{lanes} * size); },
      [&](u32, u64 offset) { memory.define_element(start + offset, size); });
}

[[gnu::flatten]] bool reads_only_defined(const Block& block, const MemoryAccess& access, Definedness& memory,
                                         u64 start) {
  if (memory.all_defined()) return true;
  const u32 size = access.size;
  if (access.targets.uniform()) return memory.is_defined(start + access.offset(0), size);
  if (reaches_only_defined(block, access, memory)) return true;
  bool defined = true;
  for_each_run(
      block.active(), access,
      [&](u32, u32 lanes, u64 offset) {
        defined &= !memory.first_undefined(start + offset, u64{lanes} * size);
      },
      [&](u32, u64 offset) { defined &= memory.is_defined(start + offset, size); });
  return defined;
}

}  // namespace

void ValueTracker::start_launch(const Block& block, Sources sources) {
  counted_ = std::move(sources);
  allocations_ = {};
  const engine::Program& program = block.program();
  const auto origin = [&](Origin::Kind kind, u64 size, const std::string& name) {
    if (!counted_.allocations || name == engine::kReservedSharedName) return SharedOrigin();
    return make_origin({.kind = kind, .size = size, .name = name, .kernel = block.config().kernel->name});
  };
  shared_origins_.clear();
  for (const engine::Array& array : program.shared_arrays) {
    shared_origins_.push_back(origin(array.dynamic ? Origin::Kind::DynamicShared : Origin::Kind::SharedArray,
                                     shared_size(block.config(), array), array.name));
  }
  while (shared_.size() < shared_origins_.size()) shared_.emplace_back();
  local_origin_ =
      program.frame_bytes == 0 ? nullptr : origin(Origin::Kind::LocalArrays, program.frame_bytes, "");
}

void ValueTracker::start_block(const Block& block) {
  const engine::Program& program = block.program();
  registers_.start_block(program.register_count);
  sources_.clear();
  pending_.clear();
  atomic_operands_.clear();
  for (size_t array = 0; array < shared_origins_.size(); ++array) {
    shared_[array].reset(shared_size(block.config(), program.shared_arrays[array]), shared_origins_[array]);
  }
  frames_in_use_ = 0;
}

ValueTracker::Place ValueTracker::place_of(const Block& block, u64 region_address) {
  const u64 window = engine::window_of(region_address);
  if (window == engine::kSharedWindow) return {&shared_[engine::shared_array_at(region_address)]};
  if (window == engine::kLocalWindow) {
    const engine::Program& program = block.program();
    const u32 depth = engine::local_depth_at(region_address);
    for (; frames_in_use_ <= depth; ++frames_in_use_) {
      if (frames_in_use_ == frames_.size()) frames_.emplace_back();
      frames_[frames_in_use_].reset(u64{program.frame_bytes} * round_up(block.threads(), engine::kWarpSize),
                                    local_origin_);
    }
    return {&frames_[depth], program.local_arrays[engine::local_array_at(region_address)].offset};
  }
  if (region_address < memory::kFirstDeviceAddress || !counted_.allocations) return {};
  Known& known = allocations_[(region_address >> memory::kRangeBits) % allocations_.size()];
  if (known.address != region_address) known = {region_address, counted_.allocations(region_address)};
  return {known.memory};
}

Taint ValueTracker::read(const Block& block, const Op& op, const Definedness& memory, u64 offset, u32 size) {
  const u64 bits = memory.bits(offset, size);
  if (bits == 0) return {};
  const u64 first = offset + std::countr_zero(bits) / 8;
  SharedOrigin origin = memory.origin_at(first);
  // Another block has defined it meanwhile.
  if (!origin) return {};
  const bool has_offset = origin == memory.own_origin() && origin->kind != Origin::Kind::LocalArrays;
  return {bits, has_offset ? first : Taint::kNoOffset,
          source_for(std::move(origin), site_of(block, op, 0).position)};
}

bool ValueTracker::is_defined(const Block& block, const MemoryAccess& access) {
  const Place place = place_of(block, access.region.address);
  return place.memory == nullptr || reads_only_defined(block, access, *place.memory, place.start);
}

void ValueTracker::load(const Block& block, const Op& op, const MemoryAccess& access, Place place) {
  if (reads_only_defined(block, access, *place.memory, place.start)) return;
  const u32 size = op.size / op.output_count;
  for_each_lane(block, access, [&](u32 lane) {
    for (u32 at = 0; at < access.size; at += size) {
      Taint taint = read(block, op, *place.memory, place.start + access.offset(lane) + at,
                         std::min(size, access.size - at));
      if (is_signed(op.type) && size < 4 && taint.bits >> (8 * size - 1) != 0) taint.bits |= ~0U << 8 * size;
      registers_.taint(op.output(at / size), lane, taint);
    }
  });
}

// Global memory may hold uninitialised padding, but a value from an absent lane is a wrong result there.
Taint ValueTracker::leaving_block(const Block& block, const Op& op, u32 lane, const Taint& taint) {
  if (taint.bits == 0 || sources_[taint.source].origin->kind != Origin::Kind::AbsentLane) return taint;
  report(block, site_of(block, op, lane).position, lane, taint, Use::Result);
  return {};
}

void ValueTracker::store(const Block& block, const Op& op, const MemoryAccess& access, Place place) {
  if (place.memory != nullptr) define_all(block, access, *place.memory, place.start);
  if (registers_.empty() || op.opcode != Opcode::Store) return;
  const u32 count = op.input_count - 1;
  const u32 size = op.size / count;
  const bool global = !engine::is_in_window(access.region.address);
  for (u32 element = 0; element < count; ++element) {
    if (!registers_.has(op.input(1 + element))) continue;
    for_each_lane(block, access, [&](u32 lane) {
      Taint taint = registers_.at(op.input(1 + element), lane);
      taint.bits &= low_bytes(size);
      if (global) taint = leaving_block(block, op, lane, taint);
      if (taint.bits == 0 || place.memory == nullptr) return;
      place.memory->set_bits(place.start + access.offset(lane) + u64{element} * size, size, taint.bits,
                             sources_[taint.source].origin);
    });
  }
}

void ValueTracker::update(const Block& block, const Op& op, const MemoryAccess& access, Place place) {
  const bool has_operands = !atomic_operands_.empty();
  if (!has_operands &&
      (place.memory == nullptr || reads_only_defined(block, access, *place.memory, place.start)))
    return;
  const bool global = !engine::is_in_window(access.region.address);
  const bool is_swap = op.input_count == 3;
  const u64 whole = low_bytes(access.size);
  for_each_lane(block, access, [&](u32 lane) {
    const auto [first, last] =
        has_operands ? std::exchange(atomic_operands_[lane], {}) : std::array<Taint, 2>{};
    Taint operand = last.bits != 0 ? last : first;
    operand.bits &= whole;
    if (global) operand = leaving_block(block, op, lane, operand);
    if (place.memory == nullptr) return;
    const u64 offset = place.start + access.offset(lane);
    Taint old = read(block, op, *place.memory, offset, access.size);
    // An atomic on a byte or a half swaps the word around it, and puts its neighbours back as they were.
    if (is_swap && old.bits != 0 && old.bits != whole) return registers_.define(op.input(1), block.active());
    registers_.taint(op.output(), lane, old);
    if (operand.bits != 0) {
      place.memory->set_bits(offset, access.size, whole, sources_[operand.source].origin);
    } else if (op.effect == Effect::Exchange) {
      place.memory->define(offset, access.size);
    } else if (old.bits != 0 && op.effect == Effect::Accumulate) {
      const u32 source = computed_from(block, old.source);
      place.memory->set_bits(offset, access.size, whole, sources_[source].origin);
    }
  });
  if (access.lane == MemoryAccess::kAllActive) atomic_operands_.clear();
}

void ValueTracker::copy_to_shared(const Block& block, const Op& op, const MemoryAccess& access,
                                  Place source) {
  if (source.memory->all_defined()) return;
  const u64 address = address_of(block, pattern_of(op, AccessKind::Write), access.lane);
  const u32 array = engine::shared_array_at(address);
  shared_[array].copy(address - engine::kSharedWindow - engine::shared_address(array), *source.memory,
                      access.offset(access.lane), access.size);
}

void ValueTracker::accessing(Block& block, const Op& op, const MemoryAccess& access) {
  const Place place = place_of(block, access.region.address);
  if (op.opcode == Opcode::Atomic) return update(block, op, access, place);
  if (access.kind != AccessKind::Read) return store(block, op, access, place);
  if (place.memory == nullptr) return;
  if (op.opcode == Opcode::Load) load(block, op, access, place);
  if (op.effect == Effect::AsyncCopy) copy_to_shared(block, op, access, place);
}

void ValueTracker::define_shared(u32 array, const Block& writer, const MemoryAccess& access) {
  define_all(writer, access, shared_[array], 0);
}

void ValueTracker::passing(const Block& block, u32 lane, u64 from, u64 to, u32 size) {
  const u64 frame = u64{lane} * block.program().frame_bytes;
  const Place source = place_of(block, from);
  const Place target = place_of(block, to);
  target.memory->copy(target.start + frame, *source.memory, source.start + frame, size);
}

}  // namespace cuwhy::checks
