// PTX ISA, "atom" and "red".
#include <atomic>

#include "virtual_gpu/engine/execution/access.h"
#include "virtual_gpu/engine/instructions/alignment.h"
#include "virtual_gpu/engine/instructions/families.h"
#include "virtual_gpu/engine/instructions/lanewise.h"
#include "virtual_gpu/engine/instructions/small_floats.h"

namespace cuwhy::engine {
namespace {

// Each gives the new value from the old one and the operands.
// clang-format off
template <class T> T exchange(T /*old*/, T value) { return value; }
template <class T> T swap_if_equal(T old, T expected, T value) { return old == expected ? value : old; }
template <class T> T increment(T old, T limit) { return old >= limit ? 0 : old + 1; }
template <class T> T decrement(T old, T limit) { return old == 0 || old > limit ? limit : old - 1; }
// clang-format on

float add_single(float old, float value) { return canonical(old + value); }
float add_flushing(float old, float value) {
  return flush_subnormal(add_single(flush_subnormal(old), flush_subnormal(value)));
}

template <float (*Decode)(u16), u32 (*Encode)(float)>
u32 add_halves(u32 old, u32 value) {
  return join_halves(Encode(Decode(old) + Decode(value)), Encode(Decode(old >> 16) + Decode(value >> 16)));
}

// `Scalar` is the op's own function, where that is known to the compiler.
template <auto Scalar>
u64 apply(const Op& op, const u64* operands) {
  if constexpr (std::is_null_pointer_v<decltype(Scalar)>) {
    return op.function->scalar(operands);
  } else {
    return Scalar(operands);
  }
}

// `detail` is the size of the whole vector in its first element's op, and 0 in any other.
[[gnu::noinline]] void check_lanes(Block& block, const Op& op, const Targets& targets) {
  block.active().for_each([&](u32 lane) {
    if (op.detail != 0) require_aligned(block, op, AccessKind::Atomic, lane, op.detail);
    block.dead_reads.use(block, op, targets.at(lane), op.size);
  });
}

// Lanes take their turns in order. Only global memory is shared with other host threads.
template <class Word, auto Scalar = nullptr>
void update(Block& block, const Op& op) {
  const Targets targets = locate(block, op, pattern_of(op, AccessKind::Atomic));
  if (op.detail != 0 || block.dead_reads.rest_in_memory()) check_lanes(block, op, targets);
  const auto* first = block.registers.lanes<LaneOf<Word>>(op.input(1));
  const auto* second = block.registers.lanes<LaneOf<Word>>(op.inputs().back());
  auto* results = block.registers.lanes_to_write<LaneOf<Word>>(op.output());
  bool changed = false;
  block.active().for_each([&](u32 lane) {
    const std::atomic_ref<Word> cell(*reinterpret_cast<Word*>(targets.at(lane)));
    for (Word old = cell.load(std::memory_order_relaxed);;) {
      const std::array<u64, 3> operands = {old, first[lane], second[lane]};
      const auto updated = static_cast<Word>(apply<Scalar>(op, operands.data()));
      if (!targets.global) {
        cell.store(updated, std::memory_order_relaxed);
      } else if (updated != old && !cell.compare_exchange_weak(old, updated)) {
        continue;
      }
      changed |= updated != old;
      results[lane] = old;
      break;
    }
  });
  if (changed) block.note_progress(targets.global);
  if (op.polls) block.note_poll();
}

// `atom.add.f32` flushes subnormals in global memory, and keeps them in shared memory.
const Lanewise* addition(Type type, Space space) {
  if (is_bfloat(type)) return &lane_by_lane<add_halves<from_bfloat, to_bfloat>>;
  if (is_half(type)) return &lane_by_lane<add_halves<from_half, to_half>>;
  if (type == Type::F32)
    return space == Space::Shared ? &lane_by_lane<add_single> : &lane_by_lane<add_flushing>;
  return typed<u32, u64, double>(type, CUWHY_LANE_BY_LANE(add));
}

enum Operation : u8 { kAdd, kSwap, kExchange, kAnd, kOr, kXor, kMinimum, kMaximum, kIncrement, kDecrement };

Effect effect_of(u32 operation) {
  if (operation == kAdd || operation >= kIncrement) return Effect::Accumulate;
  return operation == kExchange ? Effect::Exchange : Effect::None;
}

const Lanewise* function_of(u32 operation, Type type, Space space) {
  const std::array functions = {addition(type, space),
                                typed<u16, u32, u64>(type, CUWHY_LANE_BY_LANE(swap_if_equal)),
                                typed<u32, u64>(type, CUWHY_LANE_BY_LANE(exchange)),
                                typed<u32, u64>(type, CUWHY_LANE_BY_LANE(bit_and)),
                                typed<u32, u64>(type, CUWHY_LANE_BY_LANE(bit_or)),
                                typed<u32, u64>(type, CUWHY_LANE_BY_LANE(bit_xor)),
                                typed<u32, u64, i32, i64>(type, CUWHY_LANE_BY_LANE(minimum)),
                                typed<u32, u64, i32, i64>(type, CUWHY_LANE_BY_LANE(maximum)),
                                typed<u32>(type, CUWHY_LANE_BY_LANE(increment)),
                                typed<u32>(type, CUWHY_LANE_BY_LANE(decrement))};
  return functions.at(operation);
}

Handler handler_for(const Lanewise* function, Type type) {
  if (function == &lane_by_lane<add<u32>>) return update<u32, Lifted<add<u32>>::scalar>;
  if (function == &lane_by_lane<add_flushing>) return update<u32, Lifted<add_flushing>::scalar>;
  return size_of(type) == 8 ? update<u64> : size_of(type) == 4 ? update<u32> : update<u16>;
}

// The elements of a vector are updated one by one, as PTX allows.
template <bool ReturnsOld>
void lower_atomic(Builder& builder) {
  Modifiers& modifiers = builder.modifiers;
  Ordering ordering = take_ordering(modifiers);
  ordering.strong = true;
  modifiers.ignore({"noftz", "L2::cache_hint"});
  const Space space = modifiers.take_space();
  const Type type = modifiers.take_type();
  const u32 count = modifiers.take_vector_length();
  const u32 operation =
      modifiers.take_choice({"add", "cas", "exch", "and", "or", "xor", "min", "max", "inc", "dec"});
  const Lanewise* function = function_of(operation, type, space);
  constexpr size_t kAddress = ReturnsOld ? 1 : 0;
  require(function != nullptr && builder.items(kAddress + 1).size() == count &&
          (!ReturnsOld || builder.items(0).size() == count));
  const Handler handler = handler_for(function, type);
  Address where = builder.address(kAddress, space);
  Slots olds;
  for (const ptx::Operand& item : builder.items(kAddress + 1)) {
    Slots operands{builder.value(item, type)};
    if (function->arity == 3) operands.push_back(builder.input(kAddress + 2, type));
    olds.push_back(builder.temporary(type));
    Op& op = builder.emit_access(handler, {olds.back()}, where, size_of(type), operands);
    op.function = function;
    if (count > 1 && olds.size() == 1) op.detail = count * size_of(type);
    op.opcode = Opcode::Atomic;
    op.type = type;
    op.effect = effect_of(operation);
    op.ordering = ordering;
    if (ReturnsOld && !is_float(type)) builder.mark_polling();
    where.offset += size_of(type);
  }
  for (u32 element = 0; ReturnsOld && element < count; ++element)
    builder.define(builder.items(0)[element], olds[element], type);
}

constexpr InstructionRow kRows[] = {{"atom", lower_atomic<true>}, {"red", lower_atomic<false>}};

}  // namespace

Family atomic_instructions() { return kRows; }

}  // namespace cuwhy::engine
