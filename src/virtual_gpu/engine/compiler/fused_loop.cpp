#include "virtual_gpu/engine/compiler/fused_loop.h"

#include <algorithm>
#include <unordered_map>

#include "virtual_gpu/engine/compiler/primitive_code.h"
#include "virtual_gpu/engine/compiler/row_code.h"
#include "virtual_gpu/engine/instructions/transfer.h"

namespace cuwhy::engine {
namespace {

using namespace Xbyak::util;

constexpr u32 kNever = ~0U;

// Where a slot that a step mentions is next mentioned.
struct Future {
  u32 next_read = kNever;
  bool overwritten = false;
};

// For each step: its inputs' futures, then its outputs'.
std::vector<std::vector<Future>> futures_of(std::span<const VectorStep> steps) {
  std::vector<std::vector<Future>> futures(steps.size());
  std::unordered_map<u32, Future> by_slot;
  for (u32 number = steps.size(); number-- > 0;) {
    const VectorStep& step = steps[number];
    std::vector<Future>& own = futures[number];
    own.resize(step.inputs.size() + step.outputs.size());
    for (size_t output = step.outputs.size(); output-- > 0;)
      own[step.inputs.size() + output] = std::exchange(by_slot[step.outputs[output].index], {kNever, true});
    for (size_t input = 0; input < step.inputs.size(); ++input) {
      if (const auto* slot = std::get_if<Slot>(&step.inputs[input])) own[input] = by_slot[slot->index];
    }
    for (const Operand& input : step.inputs) {
      if (const auto* slot = std::get_if<Slot>(&input)) by_slot[slot->index].next_read = number;
    }
  }
  return futures;
}

// The vector registers are a cache of the slots' storage.
class FusedLoop {
 public:
  FusedLoop(Assembler& code, const SlotSet& needed)
      : code_(code), needed_(needed), cache_(code.value_registers) {}

  void emit(std::span<const VectorStep> steps) {
    const ActiveLanes& active = steps[0].active;
    const auto futures = futures_of(steps);
    // The processor overlaps the two vectors' chains of results. More than two gain nothing.
    const size_t turn_bytes = 2 * code_.vector_bytes;
    Xbyak::Label turn;
    code_.mov(position_, active.first_warp * Assembler::kWarpBytes);
    code_.L(turn);
    for (size_t number = 0; number < steps.size(); ++number) {
      for (part_ = 0; part_ < turn_bytes; part_ += code_.vector_bytes) emit(steps[number], futures[number]);
    }
    code_.add(position_, turn_bytes);
    code_.cmp(position_, active.end_warp * Assembler::kWarpBytes);
    code_.jne(turn);
  }

 private:
  struct Cached {
    std::optional<Slot> slot;
    u32 next_read = kNever;
    bool in_use = false;   // By the step being emitted.
    bool unsaved = false;  // Its slot's storage does not have it.
    bool any_nan = false;  // Its NaNs are not canonical yet. Only who looks at their bits minds.
    size_t part = 0;
  };

  Cached& cached(const Vector& vector) { return cache_.at(vector.getIdx()); }

  void make_exact(const Vector& vector) {
    if (std::exchange(cached(vector).any_nan, false)) make_nan_canonical(code_, vector);
  }

  void save(const Vector& vector) {
    if (!std::exchange(cached(vector).unsaved, false)) return;
    make_exact(vector);
    code_.vmovaps(ptr[code_.lanes_of(*cached(vector).slot) + position_ + cached(vector).part], vector);
  }

  // Takes the one that is needed last.
  Vector take_register() {
    const auto chosen = std::ranges::max_element(
        cache_, {}, [](const Cached& entry) { return entry.in_use ? 0 : u64{entry.next_read} + 1; });
    const Vector vector = code_.vector(static_cast<int>(chosen - cache_.begin()));
    save(vector);
    *chosen = {.in_use = true};
    return vector;
  }

  Vector fetch(Slot slot) {
    const auto found = std::ranges::find_if(cache_, [&](const Cached& entry) {
      return entry.slot && entry.slot->index == slot.index && entry.part == part_;
    });
    if (found != cache_.end()) {
      found->in_use = true;
      return code_.vector(static_cast<int>(found - cache_.begin()));
    }
    const Vector vector = take_register();
    code_.vmovaps(vector, ptr[code_.lanes_of(slot) + position_ + part_]);
    cached(vector).part = part_;
    cached(vector).slot = slot;
    return vector;
  }

  Vector fetch(Number number) {
    const Vector vector = take_register();
    code_.vbroadcastss(vector, number.known() ? code_.constant(number.sample) : code_.cell(number.step));
    return vector;
  }

  Vector fetch(const Table& table) {
    const Vector vector = take_register();
    code_.lea(rax, code_.constant(table));
    code_.vmovaps(vector, ptr[rax + position_ + part_]);
    return vector;
  }

  void emit(const VectorStep& step, std::span<const Future> futures) {
    std::vector<Vector> inputs;
    for (const Operand& input : step.inputs) {
      inputs.push_back(std::visit([this](const auto& source) { return fetch(source); }, input));
      if (sees_nan_bits(step.primitive)) make_exact(inputs.back());
    }
    std::vector<Vector> results(step.kind == VectorStep::Kind::Store ? inputs.size() : step.outputs.size());
    std::ranges::generate(results, [this] { return take_register(); });
    if (step.kind == VectorStep::Kind::Compute) emit_primitive(code_, step.primitive, results[0], inputs);
    if (step.kind == VectorStep::Kind::Load) load_rows(code_, rows_of(step), results);
    if (step.kind == VectorStep::Kind::Store) store_rows(code_, rows_of(step), inputs, results);

    for (size_t input = 0; input < inputs.size(); ++input)
      cached(inputs[input]).next_read = futures[input].next_read;
    for (size_t output = 0; output < step.outputs.size(); ++output) {
      const Future& future = futures[inputs.size() + output];
      cached(results[output]) = {
          step.outputs[output], future.next_read, false, true, makes_any_nan(step.primitive), part_};
      if (!future.overwritten && needed_.has(step.outputs[output])) save(results[output]);
    }
    for (Cached& entry : cache_) {
      if (entry.next_read == kNever) entry = {};
      entry.in_use = false;
    }
  }

  // Where the bytes of this vector's lanes start.
  Xbyak::RegExp rows_of(const VectorStep& step) {
    const auto [base, per_lane, per_warp] = step.pointer;
    code_.load(rax, base);
    if (const i64 gap = per_warp - per_lane * kWarpSize; gap != 0) {
      code_.mov(rdx, position_);
      code_.shr(rdx, std::countr_zero(Assembler::kWarpBytes));
      code_.imul(rdx, code_.constant(gap));
      code_.add(rax, rdx);
    }
    const size_t words = per_lane / sizeof(u32);
    const Xbyak::RegExp rows = rax + position_ * static_cast<int>(words) + part_ * words;
    for (size_t line = 0; step.global && line < words * code_.vector_bytes; line += kCacheLine)
      code_.prefetcht1(ptr[rows + prefetch_distance(per_lane, per_warp, step.active) + line]);
    return rows;
  }

  Assembler& code_;
  const SlotSet& needed_;
  const Xbyak::Reg64 position_ = rcx;  // In bytes, among 32-bit lanes.
  size_t part_ = 0;                    // How far past it the vector being emitted lies.
  std::vector<Cached> cache_;
};

}  // namespace

void emit_fused_loop(Assembler& code, const Stage& stage) { FusedLoop(code, stage.needed).emit(stage.steps); }

}  // namespace cuwhy::engine
