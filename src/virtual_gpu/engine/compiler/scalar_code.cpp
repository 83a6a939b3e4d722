// The code of a trace's scalar steps. Each computes in rax, and leaves its result in its cell.
#include "virtual_gpu/engine/compiler/assembler.h"
#include "virtual_gpu/engine/compiler/scalar_plan.h"

namespace cuwhy::engine {
namespace {

using namespace Xbyak::util;

bool reapply(const ApplyRule::Rule* rule, u64 first_base, u64 second_base, u64* base) {
  const auto [first_traced, second_traced] = rule->inputs;
  const Affine first{first_base, first_traced.per_lane, first_traced.per_warp};
  const Affine second{second_base, second_traced.per_lane, second_traced.per_warp};
  const std::array inputs = {&first, &second};
  Affine result;
  if (!apply_affine(*rule->op, inputs.data(), rule->active, result)) return false;
  *base = result.base;
  return result.per_lane == rule->result.per_lane && result.per_warp == rule->result.per_warp;
}

class ScalarCode {
 public:
  ScalarCode(Assembler& code, const Xbyak::Label& misfit) : code_(code), misfit_(misfit) {}

  void add(const ScalarStep& step) {
    std::visit([this](const auto& kind) { emit(kind); }, step);
    ++step_;
  }

 private:
  void keep_result() { code_.mov(code_.cell(step_), rax); }
  Xbyak::RegExp descriptor(Slot slot) const { return code_.descriptors + slot.index * sizeof(Register); }

  void expect(const Xbyak::Address& actual, u64 expected) {
    if (static_cast<i64>(expected) == static_cast<i32>(expected)) {
      code_.cmp(actual, static_cast<u32>(expected));
    } else {
      code_.mov(rax, expected);
      code_.cmp(actual, rax);
    }
    code_.jne(misfit_);
  }

  void emit(const Arithmetic& step) {
    using enum Arithmetic::Kind;
    code_.load(rax, step.a);
    code_.load(rcx, step.b);
    if (step.kind == Add) code_.add(rax, rcx);
    if (step.kind == Subtract || step.kind == Below || step.kind == Equal) code_.sub(rax, rcx);
    if (step.kind == Multiply) code_.imul(rax, rcx);
    if (step.kind == And) code_.and_(rax, rcx);
    if (step.kind == Or) code_.or_(rax, rcx);
    if (step.kind == Xor) code_.xor_(rax, rcx);
    if (step.kind == ShiftRight) code_.shr(rax, cl);
    if (step.kind == Equal) code_.cmp(rax, 1);
    // Spreads the borrow over a predicate.
    if (step.kind == Below || step.kind == Equal) code_.sbb(eax, eax);
    if (!step.wide) code_.mov(eax, eax);
    keep_result();
  }

  void emit(const ReadBase& step) {
    const Xbyak::RegExp base = descriptor(step.slot) + offsetof(Register, value) + offsetof(Affine, base);
    code_.mov(rax.changeBit(step.slot.wide ? 64 : 32), ptr[base]);
    keep_result();
  }

  void emit(const CallFunction& step) {
    for (size_t input = 0; input < step.op->input_count; ++input) {
      code_.load(rax, step.inputs.at(input));
      code_.mov(qword[rsp + input * sizeof(u64)], rax);
    }
    if (step.op->float_mode == 0) {
      code_.mov(rdi, rsp);
      code_.call_out(step.op->function->scalar);
    } else {
      code_.mov(rdi, std::bit_cast<u64>(step.op));
      code_.mov(rsi, rsp);
      code_.call_out(call_function);
    }
    keep_result();
  }

  void emit(const ApplyRule& step) {
    code_.lea(rdi, code_.constant(step.rule));
    code_.load(rsi, step.bases[0]);
    code_.load(rdx, step.bases[1]);
    code_.lea(rcx, code_.cell(step_));
    code_.call_out(reapply);
    code_.test(al, al);
    code_.jz(misfit_);
  }

  void emit(const Locate& step) {
    code_.mov(rdi, code_.the_block);
    code_.lea(rsi, code_.constant(step.access));
    code_.load(rdx, step.base);
    code_.call_out(locate_planned);
    code_.test(rax, rax);
    code_.jz(misfit_);
    keep_result();
  }

  void emit(const LoadUniform& step) {
    code_.load(rax, step.pointer);
    const Xbyak::Address element = Xbyak::AddressFrame(bits_of(step.type))[rax + step.offset];
    if (size_of(step.type) >= 4) {
      code_.mov(rax.changeBit(static_cast<int>(bits_of(step.type))), element);
    } else if (is_signed(step.type)) {
      code_.movsx(eax, element);
    } else {
      code_.movzx(eax, element);
    }
    keep_result();
  }

  void emit(const ExpectSample& step) { expect(code_.cell(step.number.step), step.number.sample); }

  void emit(const ExpectShape& step) {
    const Xbyak::RegExp held = descriptor(step.slot);
    expect(byte[held + offsetof(Register, shape)], step.shape);
    if (step.shape != kAffine) return;
    expect(qword[held + offsetof(Register, value) + offsetof(Affine, per_lane)], step.strides.per_lane);
    expect(qword[held + offsetof(Register, value) + offsetof(Affine, per_warp)], step.strides.per_warp);
  }

  void emit(const ExpectUnwritten& step) {
    code_.cmp(qword[descriptor(step.slot) + offsetof(Register, epoch)], code_.epoch);
    code_.je(misfit_);
  }

  Assembler& code_;
  const Xbyak::Label& misfit_;
  size_t step_ = 0;
};

}  // namespace

void emit_scalar_steps(Assembler& code, const Trace& trace, const Xbyak::Label& misfit) {
  ScalarCode scalars(code, misfit);
  for (const ScalarStep& step : trace.scalar_steps) scalars.add(step);
}

}  // namespace cuwhy::engine
