#include "virtual_gpu/engine/execution/dead_reads.h"

#include "virtual_gpu/engine/execution/access.h"
#include "virtual_gpu/engine/windows.h"

namespace cuwhy::engine {
namespace {

// A block that strays more often than this is no longer overshooting by a few elements.
constexpr size_t kMostReads = 1 << 18;

u32 position_of(const Block& block, const Op& op) {
  return block.program().op_positions[block.program().number_of(op)];
}

}  // namespace

void DeadReads::clear() {
  if (reads_.empty()) return;
  reads_.clear();
  registers_.clear();
  bytes_.clear();
}

void DeadReads::follow(Block& block, const Op& load, const Fault& read, u64 valid_bytes) {
  if (reads_.size() == kMostReads) throw Fault(reads_.front());
  if (reads_.empty()) block.listen(this);
  reads_.push_back(read);
  const u32 element_size = load.size / load.output_count;
  for (u32 element = valid_bytes / element_size; element < load.output_count; ++element) {
    set_mark(load.output(element), read.thread, reads_.size());
  }
}

DeadReads::Mark DeadReads::mark_of(Slot slot, u32 lane) const {
  const auto found = registers_.find(slot.index);
  return found == registers_.end() ? 0 : found->second[lane];
}

void DeadReads::set_mark(Slot slot, u32 lane, Mark mark) {
  if (mark == 0 && !registers_.contains(slot.index)) return;
  registers_.try_emplace(slot.index, kMostLanes).first->second[lane] = mark;
}

DeadReads::Mark DeadReads::mark_of(const u8* byte) const {
  const auto found = bytes_.find(byte);
  return found == bytes_.end() ? 0 : found->second;
}

void DeadReads::set_mark(const u8* byte, Mark mark) {
  if (mark == 0) {
    bytes_.erase(byte);
  } else {
    bytes_[byte] = mark;
  }
}

void DeadReads::use(const Block& block, const Op& op, const u8* bytes, size_t size) const {
  for (size_t at = 0; rest_in_memory() && at < size; ++at)
    require_unmarked(mark_of(bytes + at), position_of(block, op));
}

void DeadReads::overwrite(const u8* bytes, size_t size) {
  for (size_t at = 0; rest_in_memory() && at < size; ++at) set_mark(bytes + at, 0);
}

void DeadReads::copy(const u8* to, const u8* from, size_t size) {
  for (size_t at = 0; rest_in_memory() && at < size; ++at) set_mark(to + at, mark_of(from + at));
}

void DeadReads::save_register(Slot slot, u32 lane, const void* place) {
  if (!reads_.empty()) set_mark(static_cast<const u8*>(place), mark_of(slot, lane));
}

void DeadReads::restore_register(Slot slot, u32 lane, const void* place) {
  if (reads_.empty()) return;
  set_mark(slot, lane, mark_of(static_cast<const u8*>(place)));
  set_mark(static_cast<const u8*>(place), 0);
}

void DeadReads::require_unmarked(Mark mark, u32 position) const {
  if (mark == 0) return;
  Fault fault = reads_[mark - 1];
  fault.used_at = position;
  throw fault;
}

DeadReads::Mark DeadReads::lanewise_mark(const Block& block, const Op& op, u32 lane) const {
  const auto mark = [&](u32 input) { return mark_of(op.input(input), lane); };
  const auto value = [&](u32 input) { return block.registers.value(op.input(input), lane); };
  if (op.opcode == Opcode::Select && mark(2) == 0) return mark(value(2) != 0 ? 0 : 1);
  if (op.opcode == Opcode::And || op.opcode == Opcode::Or || op.opcode == Opcode::Multiply) {
    const u64 used_bits = ~u64{0} >> (64 - bits_of(op.type));
    const u64 absorbing = op.opcode == Opcode::Or ? used_bits : 0;
    for (const u32 input : {0, 1}) {
      if (mark(input) == 0 && (value(input) & used_bits) == absorbing) return 0;
    }
  }
  Mark result = 0;
  for (u32 input = 0; input < op.input_count; ++input) result = std::max(result, mark(input));
  return result;
}

// A value may rest in shared or local memory without being used. In global memory it is a result.
void DeadReads::follow_memory(Block& block, const Op& op, u32 lane) {
  const u32 position = position_of(block, op);
  require_unmarked(mark_of(op.input(0), lane), position);
  const bool stores = op.opcode == Opcode::Store;
  const auto values = stores ? op.inputs().subspan(1) : op.outputs();
  const u64 address = address_of(block, pattern_of(op, AccessKind::Read), lane);
  const u8* bytes = is_in_window(address) ? block.memory.readable(address, op.size, lane) : nullptr;
  const size_t element_size = op.size / values.size();
  for (size_t element = 0; element < values.size(); ++element) {
    Mark mark = stores ? mark_of(values[element], lane) : 0;
    if (bytes == nullptr) require_unmarked(mark, position);
    for (size_t at = element * element_size; bytes != nullptr && at < (element + 1) * element_size; ++at) {
      if (stores) {
        set_mark(bytes + at, mark);
      } else {
        mark = std::max(mark, mark_of(bytes + at));
      }
    }
    if (!stores) set_mark(values[element], lane, mark);
  }
}

void DeadReads::follow_shuffle(Block& block, const Op& op) {
  std::vector<Mark> marks(kMostLanes);
  block.active().for_each([&](u32 lane) {
    for (const Slot control : op.inputs().subspan(1))
      require_unmarked(mark_of(control, lane), position_of(block, op));
    marks[lane] =
        mark_of(op.input(0), lane / kWarpSize * kWarpSize + block.registers.value(op.input(1), lane));
  });
  block.active().for_each([&](u32 lane) { set_mark(op.output(), lane, marks[lane]); });
}

void DeadReads::before(Block& block, const Op& op) {
  const std::span slots(op.slots, op.output_count + op.input_count);
  const bool moves_memory = op.opcode == Opcode::Load || op.opcode == Opcode::Store;
  if ((!moves_memory || bytes_.empty()) && std::none_of(slots.begin(), slots.end(), [this](Slot slot) {
        return registers_.contains(slot.index);
      })) {
    return;
  }
  if (op.opcode == Opcode::Shuffle) return follow_shuffle(block, op);
  block.active().for_each([&](u32 lane) {
    if (op.is_lanewise()) return set_mark(op.output(), lane, lanewise_mark(block, op, lane));
    if (moves_memory) return follow_memory(block, op, lane);
    for (const Slot input : op.inputs()) require_unmarked(mark_of(input, lane), position_of(block, op));
    for (const Slot output : op.outputs()) set_mark(output, lane, 0);
  });
  // Registers are reused, and one without marks should be back on the quick path above.
  for (const Slot output : op.outputs()) {
    const auto found = registers_.find(output.index);
    if (found != registers_.end() && std::count(found->second.begin(), found->second.end(), 0) == kMostLanes)
      registers_.erase(found);
  }
}

void DeadReads::before_branch(Block& block, const BasicBlock& from) {
  if (!registers_.contains(from.condition.index)) return;
  block.active().for_each([&](u32 lane) { require_unmarked(mark_of(from.condition, lane), from.position); });
}

}  // namespace cuwhy::engine
