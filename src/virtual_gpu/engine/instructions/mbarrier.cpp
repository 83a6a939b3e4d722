// PTX ISA, "mbarrier": a barrier that lives in eight bytes of shared memory, whose layout is ours to choose.
#include "virtual_gpu/engine/instructions/mbarrier.h"

#include <cstring>

#include "virtual_gpu/engine/execution/access.h"
#include "virtual_gpu/engine/instructions/families.h"
#include "virtual_gpu/engine/instructions/lanewise.h"

namespace cuwhy::engine {
namespace {

struct Object {
  u64 expected : 20;
  u64 pending : 20;
  u64 bytes_in_flight : 23;
  u64 phase : 1;
};

enum Step : u8 { kInit, kArrive, kArriveAndDrop, kExpectBytes, kCompleteBytes, kTest, kTryWait };

u64 step(Object& object, u32 what, u64 operand) {
  const u64 phase = object.phase;
  if (what >= kTest) return truth(phase != operand % 2);
  if (what == kInit) object = {.expected = operand, .pending = operand};
  if (what == kArriveAndDrop) object.expected -= operand;
  if (what == kArrive || what == kArriveAndDrop) object.pending -= operand;
  if (what == kExpectBytes) object.bytes_in_flight += operand;
  if (what == kCompleteBytes) object.bytes_in_flight -= operand;
  if (object.pending == 0 && object.bytes_in_flight == 0) {
    object.phase = phase ^ 1;
    object.pending = object.expected;
  }
  return phase;
}

// The state that an arrival returns is the phase, so that waiting on a state is waiting on a parity.
void operate(Block& block, const Op& op) {
  const Targets targets = locate(block, op, pattern_of(op, AccessKind::Atomic));
  block.active().for_each([&](u32 lane) {
    Object object{};
    std::memcpy(&object, targets.at(lane), sizeof object);
    block.registers.write_lane(op.output(), lane,
                               step(object, op.detail, block.registers.value(op.input(1), lane)));
    std::memcpy(targets.at(lane), &object, sizeof object);
  });
  if (op.detail >= kTest) return block.note_poll();
  block.note_progress(targets.global);
}

Slot emit_step(Builder& builder, const Address& where, u32 what, Slot operand) {
  const Slot result = builder.temporary(Type::B32);
  Op& op = builder.emit_access(operate, {result}, where, sizeof(Object), {operand});
  op.detail = what;
  op.effect = what == kInit ? Effect::Exchange : Effect::Accumulate;
  op.ordering = {.strong = what != kInit,
                 .releases = what != kInit && what < kTest,
                 .block_scope = true,
                 .acquires = what >= kTest};
  return result;
}

void lower_mbarrier(Builder& builder) {
  Modifiers& modifiers = builder.modifiers;
  take_ordering(modifiers);
  modifiers.ignore({"noComplete", "parity"});
  const Space space = modifiers.take_space();
  require(modifiers.take_type() == Type::B64);
  if (modifiers.take("inval")) return;
  const u32 what = modifiers.take_choice(
      {"init", "arrive", "arrive_drop", "expect_tx", "complete_tx", "test_wait", "try_wait"});
  const bool arrives = what == kArrive || what == kArriveAndDrop;
  const size_t at = arrives || what >= kTest ? 1 : 0;
  const Address where = builder.address(at, space);
  Slot operand = builder.operand_count() > at + 1 ? builder.input(at + 1, Type::U32) : builder.constant(1);
  if (arrives && modifiers.take("expect_tx"))
    emit_step(builder, where, kExpectBytes, std::exchange(operand, builder.constant(1)));
  const Slot result = emit_step(builder, where, what, operand);
  if (at == 1) builder.define(result, Type::B32);
}

constexpr InstructionRow kRows[] = {{"mbarrier", lower_mbarrier}};

}  // namespace

void complete_bytes(Block& block, const Op& op, u64 mbarrier, u32 bytes, u32 lane) {
  u8* const place =
      locate_bytes(block, op, AccessKind::Atomic, mbarrier, sizeof(Object), sizeof(Object), lane);
  Object object{};
  std::memcpy(&object, place, sizeof object);
  step(object, kCompleteBytes, bytes);
  std::memcpy(place, &object, sizeof object);
  block.note_progress(false);
}

void emit_arrival(Builder& builder, const Address& mbarrier) {
  emit_step(builder, mbarrier, kArrive, builder.constant(1));
}

// The copies have finished already. Without `.noinc`, the arrival only undoes its own increment.
void lower_arrival_of_copies(Builder& builder) {
  Modifiers& modifiers = builder.modifiers;
  require(modifiers.take("arrive") && modifiers.take_type() == Type::B64);
  emit_commit(builder, Queue::Copies);
  const Slot count = builder.constant(modifiers.take("noinc") ? 1 : 0);
  const Address mbarrier = builder.address(0, modifiers.take_space());
  emit_await_at(builder, Queue::Copies, mbarrier);
  emit_step(builder, mbarrier, kArrive, count);
}

Family mbarrier_instructions() { return kRows; }

}  // namespace cuwhy::engine
