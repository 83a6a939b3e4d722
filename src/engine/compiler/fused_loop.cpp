#include "engine/compiler/fused_loop.h"

#include <algorithm>
#include <unordered_map>

#include "engine/compiler/primitive_code.h"
#include "engine/instructions/transfer.h"

namespace cuwhy::engine {
namespace {

using namespace Xbyak::util;
using Xbyak::Xmm;
using Xbyak::Ymm;

constexpr u32 kNever = ~0U;
constexpr size_t kLanesInTurn = 8;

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
  FusedLoop(Assembler& code, const SlotSet& needed) : code_(code), needed_(needed) {}

  void emit(std::span<const VectorStep> steps) {
    const ActiveLanes& active = steps[0].active;
    const auto futures = futures_of(steps);
    Xbyak::Label turn;
    code_.mov(position_, active.first_warp * Assembler::kWarpBytes);
    code_.L(turn);
    for (size_t number = 0; number < steps.size(); ++number) emit(steps[number], futures[number]);
    code_.add(position_, Assembler::kVectorBytes);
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
  };

  Cached& cached(const Ymm& vector) { return cache_.at(vector.getIdx()); }

  void make_exact(const Ymm& vector) {
    if (std::exchange(cached(vector).any_nan, false)) make_nan_canonical(code_, vector);
  }

  void save(const Ymm& vector) {
    if (!std::exchange(cached(vector).unsaved, false)) return;
    make_exact(vector);
    code_.vmovaps(ptr[code_.lanes_of(*cached(vector).slot) + position_], vector);
  }

  // Takes the one that is needed last.
  Ymm take_register() {
    const auto chosen = std::ranges::max_element(
        cache_, {}, [](const Cached& entry) { return entry.in_use ? 0 : u64{entry.next_read} + 1; });
    const Ymm vector(static_cast<int>(chosen - cache_.begin()));
    save(vector);
    *chosen = {.in_use = true};
    return vector;
  }

  Ymm fetch(Slot slot) {
    const auto found = std::ranges::find_if(
        cache_, [slot](const Cached& entry) { return entry.slot && entry.slot->index == slot.index; });
    if (found != cache_.end()) {
      found->in_use = true;
      return Ymm(static_cast<int>(found - cache_.begin()));
    }
    const Ymm vector = take_register();
    code_.vmovaps(vector, ptr[code_.lanes_of(slot) + position_]);
    cached(vector).slot = slot;
    return vector;
  }

  Ymm fetch(Number number) {
    const Ymm vector = take_register();
    code_.vbroadcastss(vector, number.known() ? code_.constant(number.sample) : code_.cell(number.step));
    return vector;
  }

  Ymm fetch(const Table& table) {
    const Ymm vector = take_register();
    code_.lea(rax, code_.constant(table));
    code_.vmovaps(vector, ptr[rax + position_]);
    return vector;
  }

  void emit(const VectorStep& step, std::span<const Future> futures) {
    std::vector<Ymm> inputs;
    for (const Operand& input : step.inputs) {
      inputs.push_back(std::visit([this](const auto& source) { return fetch(source); }, input));
      if (!reads_floats(step.primitive)) make_exact(inputs.back());
    }
    std::vector<Ymm> results(step.kind == VectorStep::Kind::Store ? inputs.size() : step.outputs.size());
    std::ranges::generate(results, [this] { return take_register(); });
    if (step.kind == VectorStep::Kind::Compute) emit_primitive(code_, step.primitive, results[0], inputs);
    if (step.kind == VectorStep::Kind::Load) load_rows(rows_of(step), results);
    if (step.kind == VectorStep::Kind::Store) store_rows(rows_of(step), inputs, results);

    for (size_t input = 0; input < inputs.size(); ++input)
      cached(inputs[input]).next_read = futures[input].next_read;
    for (size_t output = 0; output < step.outputs.size(); ++output) {
      const Future& future = futures[inputs.size() + output];
      cached(results[output]) = {step.outputs[output], future.next_read, false, true,
                                 makes_any_nan(step.primitive)};
      if (!future.overwritten && needed_.has(step.outputs[output])) save(results[output]);
    }
    for (Cached& entry : cache_) {
      if (entry.next_read == kNever) entry = {};
      entry.in_use = false;
    }
  }

  // Where the bytes of this turn's lanes start.
  Xbyak::RegExp rows_of(const VectorStep& step) {
    const auto [base, per_lane, per_warp] = step.pointer;
    code_.load(rax, base);
    if (const i64 gap = per_warp - per_lane * kWarpSize; gap != 0) {
      code_.mov(rdx, position_);
      code_.shr(rdx, std::countr_zero(Assembler::kWarpBytes));
      code_.imul(rdx, code_.constant(gap));
      code_.add(rax, rdx);
    }
    const Xbyak::RegExp rows = rax + position_ * static_cast<int>(per_lane / sizeof(u32));
    for (size_t line = 0; step.global && line < per_lane * kLanesInTurn; line += kCacheLine)
      code_.prefetcht1(ptr[rows + prefetch_distance(per_lane, per_warp, step.active) + line]);
    return rows;
  }

  // Of the 4 by 4 words in the low halves, and likewise in the high ones. It may be done in place.
  void transpose(std::span<const Ymm> from, std::span<const Ymm> to) {
    code_.vunpcklps(kFirstScratch, from[0], from[1]);
    code_.vunpckhps(kSecondScratch, from[0], from[1]);
    code_.vunpcklps(to[1], from[2], from[3]);
    code_.vunpckhps(to[3], from[2], from[3]);
    code_.vshufps(to[0], kFirstScratch, to[1], 0x44);
    code_.vshufps(to[1], kFirstScratch, to[1], 0xEE);
    code_.vshufps(to[2], kSecondScratch, to[3], 0x44);
    code_.vshufps(to[3], kSecondScratch, to[3], 0xEE);
  }

  // The first four lanes' bytes go to the low halves, and the others' to the high ones.
  void load_rows(const Xbyak::RegExp& rows, std::span<const Ymm> words) {
    if (words.size() == 1) return code_.vmovups(words[0], ptr[rows]);
    for (size_t row = 0; row < words.size(); ++row) {
      code_.vmovups(Xmm(words[row].getIdx()), ptr[rows + row * sizeof(u128)]);
      code_.vinsertf128(words[row], words[row], ptr[rows + (words.size() + row) * sizeof(u128)], 1);
    }
    if (words.size() == 4) return transpose(words, words);
    code_.vshufps(kFirstScratch, words[0], words[1], 0x88);
    code_.vshufps(words[1], words[0], words[1], 0xDD);
    code_.vmovaps(words[0], kFirstScratch);
  }

  void store_rows(const Xbyak::RegExp& rows, std::span<const Ymm> words, std::span<const Ymm> staged) {
    if (words.size() == 1) return code_.vmovups(ptr[rows], words[0]);
    if (words.size() == 4) {
      transpose(words, staged);
    } else {
      code_.vunpcklps(staged[0], words[0], words[1]);
      code_.vunpckhps(staged[1], words[0], words[1]);
    }
    size_t offset = 0;
    for (const u8 halves : {0x20, 0x31}) {
      for (size_t row = 0; row < staged.size(); row += 2, offset += Assembler::kVectorBytes) {
        code_.vperm2f128(kFirstScratch, staged[row], staged[row + 1], halves);
        code_.vmovups(ptr[rows + offset], kFirstScratch);
      }
    }
  }

  Assembler& code_;
  const SlotSet& needed_;
  const Xbyak::Reg64 position_ = rcx;  // In bytes, among 32-bit lanes.
  std::array<Cached, kValueRegisters> cache_;
};

}  // namespace

void emit_fused_loop(Assembler& code, const Stage& stage) { FusedLoop(code, stage.needed).emit(stage.steps); }

}  // namespace cuwhy::engine
