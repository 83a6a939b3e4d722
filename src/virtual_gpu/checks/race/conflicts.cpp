// Two threads have used the same bytes, and one of them wrote. This decides whether that is a race.
#include <cstring>

#include "virtual_gpu/checks/race/detector.h"
#include "virtual_gpu/engine/windows.h"

namespace cuwhy::checks {
namespace {

using engine::AccessKind;
using engine::Effect;
using engine::kWarpSize;
using engine::Op;
using engine::Opcode;

AccessKind kind_of(const Op& op, Stamp stamp) {
  if ((stamp & kWrites) == 0) return AccessKind::Read;
  return op.opcode != Opcode::Store && op.ordering.strong ? AccessKind::Atomic : AccessKind::Write;
}

// As in `old = *p; atomicCAS(p, old, f(old))` or `if (x > *p) atomicMax(p, x)`: a stale value does no harm.
// A debug build calls a function for each atomic, and functions lie before the kernel.
bool is_look_before_atomic(const engine::Program& program, const Op& read, const Op& write) {
  const bool in_function = program.number_of(write) < program.blocks[program.routines[0].entry].first_op;
  return read.opcode == Opcode::Load && write.opcode == Opcode::Atomic &&
         write.effect != Effect::Accumulate && (&read < &write || in_function);
}

// An atomic on a byte or a half begins with a load of the word around it.
bool is_word_around(const Op& wide, const Op& narrow) {
  return wide.opcode == Opcode::Load && wide.ordering.strong && !wide.ordering.is_volatile &&
         wide.size == sizeof(u32) && narrow.size != 0 && narrow.size < wide.size;
}

// A flag or a lock: a load or an atomic whose value decides the branch that follows it.
bool decides_branch(const engine::Program& program, const Op& load) {
  const auto code =
      std::ranges::upper_bound(program.blocks, program.number_of(load), {}, &engine::BasicBlock::end_op);
  if (!load.polls || code->end != engine::BasicBlock::End::Branch) return false;
  std::vector<u32> derived;
  const auto is_derived = [&](engine::Slot slot) { return std::ranges::count(derived, u32{slot.index}) > 0; };
  for (const Op* op = &load; op != program.ops.data() + code->end_op; ++op) {
    const bool derives = op == &load || std::ranges::any_of(op->inputs(), is_derived);
    for (const engine::Slot output : op->outputs()) {
      std::erase(derived, u32{output.index});
      if (derives) derived.push_back(output.index);
    }
  }
  return is_derived(code->condition);
}

// `size` bytes of what a lane stores, from the byte at `address` on.
std::array<u8, engine::Block::kWidestAccess> stored_bytes(const engine::Block& block, const Op& op, u32 lane,
                                                          u64 address, u32 size) {
  std::array<u8, engine::Block::kWidestAccess> bytes{};
  const u32 element_size = op.size / (op.input_count - 1);
  for (u32 byte = 0; byte < size; ++byte) {
    const u32 at = address % op.size + byte;
    bytes[byte] = block.registers.value(op.input(1 + at / element_size), lane) >> 8 * (at % element_size);
  }
  return bytes;
}

}  // namespace

bool RaceDetector::is_ordered(Stamp earlier, u32 lane) {
  const u32 thread = earlier & kThreadBits;
  const u32 time = format_.time(earlier);
  if (in_this_block(earlier)) {
    if (order_.knows_locally(lane, thread, time)) return true;
    const bool in_step = !current_.block->program().has_independent_threads() && (lane ^ thread) < kWarpSize;
    if (in_step && &op_of(earlier) != current_.op) return true;
  }
  return order_.knows_through_views(lane, {format_.block(earlier), thread / kWarpSize, time});
}

// Whether the history can do without it. This is asked at reads too, so it must not search the whole graph.
bool RaceDetector::is_outdated(Stamp earlier, u32 lane) {
  constexpr u64 kEffort = 64;
  const u32 thread = earlier & kThreadBits;
  const u32 time = format_.time(earlier);
  if (in_this_block(earlier)) return order_.knows_locally(lane, thread, time);
  // A loop that polls learns something new at each turn, and the search would start over.
  return !current_.op->polls &&
         order_.knows_through_views(lane, {format_.block(earlier), thread / kWarpSize, time}, kEffort);
}

// Many threads store one value, and each then reads it. Only the last of those stores is remembered.
bool RaceDetector::stored_it_too(Stamp earlier, u32 lane) const {
  const u32 number = store_numbers_[format_.op(earlier)];
  if (number >= stores_.size() || stores_[number].first != format_.op(earlier)) return false;
  if (!in_this_block(earlier)) return true;
  bool found = false;
  const u32 first = lane / kWarpSize * kWarpSize;
  engine::for_each_bit(stores_[number].second.warps[lane / kWarpSize], [&](u32 bit) {
    found = found || order_.knows_locally(lane, first + bit, format_.time(earlier));
  });
  return found;
}

bool RaceDetector::is_idiom(Stamp earlier, Stamp stamp, u64 offset) {
  const u32 lane = stamp & kThreadBits;
  const Op& earlier_op = op_of(earlier);
  const Op& op = *current_.op;
  const engine::Program& program = current_.block->program();
  if (is_look_before_atomic(program, earlier_op, op) || is_look_before_atomic(program, op, earlier_op))
    return true;
  if (is_word_around(op, earlier_op) || is_word_around(earlier_op, op)) return true;
  if ((stamp & kWrites) == 0 && (earlier & kAgreed) != 0) return stored_it_too(earlier, lane);
  if (launch_->is_triton && in_this_block(earlier)) {
    const u64 address = current_.address + offset;
    if (!engine::is_in_window(address) && (earlier & kWrites) == 0 && earlier_op.opcode == Opcode::Load &&
        triton_loads_.has(format_.op(earlier), lane / kWarpSize, address - address % earlier_op.size))
      return true;
    // Its compiler lets all the threads that hold an element store it. Their copies of a sum may be rounded
    // apart.
    if (engine::is_in_window(address) && &earlier_op == &op && op.opcode == Opcode::Store) return true;
  }
  // The values of copies and fragments are not at hand, and layouts repeat them on purpose.
  if ((earlier & stamp & kWrites) != 0 && op.opcode == Opcode::Other && &earlier_op == &op) {
    return true;
  }
  // Whoever has seen an atomic's value comes after it, as does the block that takes the last ticket and then
  // resets the counter.
  if ((earlier & kStrong) == 0 || (stamp & kStrong) != 0 || observations_.empty()) return false;
  const u64 address = current_.address + offset - offset % std::max<u32>(earlier_op.size, 1);
  const Observation& seen = observation_of(address);
  return seen.address == address && (!in_this_block(earlier) || is_ordered(seen.stamp, lane));
}

// PTX calls no pair of volatile accesses a race. But data that passes through one needs an order all the
// same.
bool RaceDetector::is_volatile_data(Stamp earlier, Stamp stamp) const {
  const engine::Program& program = current_.block->program();
  const bool both_write = (earlier & stamp & kWrites) != 0;
  return ((both_write ? earlier | stamp : earlier & stamp) & kVolatile) != 0 &&
         (earlier & stamp & kStrong) != 0 && !decides_branch(program, op_of(earlier)) &&
         !decides_branch(program, *current_.op);
}

// True for two stores whose values are yet to be compared.
bool RaceDetector::judge(Stamp earlier, Stamp stamp, u64 offset, u32 size) {
  if (is_catching_up_) return false;
  if (engine::is_in_window(current_.address)) worker_->patterns.give_up_until_barrier();
  const u32 lane = stamp & kThreadBits;
  if ((earlier & stamp & kStrong) != 0 &&
      (in_this_block(earlier) ||
       (!current_.op->ordering.block_scope && !op_of(earlier).ordering.block_scope)) &&
      !is_volatile_data(earlier, stamp)) {
    return false;
  }
  if (is_ordered(earlier, lane) || is_idiom(earlier, stamp, offset)) return false;
  if (order_.knows_by_polling(lane,
                              {format_.block(earlier), static_cast<u32>(earlier & kThreadBits) / kWarpSize,
                               format_.time(earlier)})) {
    // A volatile load passes the cache, and so it sees what the flag announced.
    if ((stamp & kStrong) == 0 || ((stamp & kWrites) != 0 && is_volatile_data(earlier, stamp)))
      report(earlier, lane, offset, Hazard::Kind::UnacquiredFlag);
    return false;
  }
  if (current_.op->opcode == Opcode::Store && op_of(earlier).opcode == Opcode::Store) {
    clashes_.push_back({earlier, lane, size, offset});
    return true;
  }
  report(earlier, lane, offset);
  return false;
}

bool RaceDetector::stores_same_value(const Clash& clash) {
  const engine::Block& block = *current_.block;
  const Op& op = *current_.op;
  const u64 address = current_.address + clash.offset;
  const auto bytes = stored_bytes(block, op, clash.lane, address, clash.size);
  const u32 thread = clash.earlier & kThreadBits;
  if (in_this_block(clash.earlier) && &op_of(clash.earlier) == &op && thread < clash.lane &&
      block.active().mask.has(thread) &&
      address - address_of(block, pattern_of(op, AccessKind::Write), thread) < op.size) {
    return bytes == stored_bytes(block, op, thread, address, clash.size);
  }
  const auto is_in_memory = [&] {
    return std::memcmp(bytes.data(), current_.data + clash.offset, clash.size) == 0;
  };
  if (is_in_memory()) return true;
  // Another worker may have entered its store, and not made it yet.
  return !in_this_block(clash.earlier) && (!launch_->wait_for_stores(*worker_) || is_in_memory());
}

void RaceDetector::settle_clashes() {
  std::optional<std::tuple<u32, bool, bool>> reported;
  for (const Clash& clash : clashes_) {
    const std::tuple kind{format_.op(clash.earlier), in_this_block(clash.earlier),
                          ((clash.earlier & kThreadBits) ^ clash.lane) < kWarpSize};
    if (kind == reported || stores_same_value(clash)) continue;
    reported = kind;
    report(clash.earlier, clash.lane, clash.offset);
  }
  clashes_.clear();
}

void RaceDetector::report(Stamp earlier, u32 lane, u64 offset, Hazard::Kind kind) {
  if (kind == Hazard::Kind::Race && is_volatile_data(earlier, current_.stamp + lane))
    kind = Hazard::Kind::VolatileRace;
  const auto site = [&](Stamp stamp) {
    const Op& op = op_of(stamp);
    Site found = site_of(*current_.block, op, stamp & kThreadBits);
    found.block = format_.block(stamp);
    found.access = kind_of(op, stamp);
    found.size = op.size != 0 ? op.size : current_.size;
    found.queue = op.ordering.queue;
    found.block_scope = op.ordering.block_scope;
    return found;
  };
  Hazard hazard{.kind = kind,
                .site = site(current_.stamp + lane),
                .other = site(earlier),
                .address = current_.address + offset};
  // Which of two blocks came first is chance, so the later instruction is the one to blame.
  const bool swaps =
      &op_of(earlier) == current_.op ? hazard.other.block > hazard.site.block : &op_of(earlier) > current_.op;
  if (swaps && !in_this_block(earlier) && kind == Hazard::Kind::Race) std::swap(hazard.site, hazard.other);
  hazards_.add(hazard);
}

}  // namespace cuwhy::checks
