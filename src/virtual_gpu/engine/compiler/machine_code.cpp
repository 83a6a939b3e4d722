#include "virtual_gpu/engine/compiler/machine_code.h"

#include <atomic>

#include "virtual_gpu/engine/compiler/assembler.h"

namespace cuwhy::engine {
namespace {

using namespace Xbyak::util;

constexpr size_t kMostCodeBytes = 1 << 20;

std::atomic<u64> refusals = 0;

void emit_handover(Assembler& code, const Handover& handover) {
  const Xbyak::RegExp held = code.descriptors + handover.slot.index * sizeof(Register);
  if (std::holds_alternative<Handover::Dead>(handover.state))
    return code.mov(qword[held + offsetof(Register, epoch)], 0);
  const auto* strided = std::get_if<Strided>(&handover.state);
  code.mov(qword[held + offsetof(Register, epoch)], code.epoch);
  code.mov(byte[held + offsetof(Register, shape)], strided == nullptr   ? kVector
                                                   : strided->uniform() ? kUniform
                                                                        : kAffine);
  code.mov(byte[held + offsetof(Register, filled)], strided == nullptr ? 1 : 0);
  if (strided == nullptr) return;
  const auto set = [&](size_t field, Number number) {
    code.load(rax, number);
    code.mov(qword[held + offsetof(Register, value) + field], rax);
  };
  set(offsetof(Affine, base), strided->base);
  set(offsetof(Affine, per_lane), {static_cast<u64>(strided->per_lane)});
  set(offsetof(Affine, per_warp), {static_cast<u64>(strided->per_warp)});
}

void emit_function(Assembler& code, const Trace& trace) {
  const std::array kept = {code.the_block, code.descriptors, code.storage, code.cells, code.epoch};
  const std::array arguments = {rdi, rsi, rdx, rcx, r8};
  // With the return address, five pushes leave the stack aligned for calls.
  for (size_t number = 0; number < kept.size(); ++number) {
    code.push(kept[number]);
    code.mov(kept[number], arguments[number]);
  }
  code.sub(rsp, Assembler::kStackRoom);
  const auto give = [&](bool result) {
    code.mov(eax, result ? 1 : 0);
    code.add(rsp, Assembler::kStackRoom);
    for (size_t number = kept.size(); number-- > 0;) code.pop(kept[number]);
    code.ret();
  };
  Xbyak::Label misfit;
  emit_scalar_steps(code, trace, misfit);
  emit_vector_steps(code, trace);
  for (const Handover& handover : trace.handovers) emit_handover(code, handover);
  give(true);
  code.L(misfit);
  give(false);
  code.append_constants();
}

}  // namespace

std::unique_ptr<CodePages> assemble(const Trace& trace, const Registers& layout) try {
  auto pages = CodePages::reserve(kMostCodeBytes);
  if (!pages) return nullptr;
  Assembler code(pages->start(), kMostCodeBytes, layout);
  code.setDefaultJmpNEAR(true);
  emit_function(code, trace);
  return pages->seal(code.getSize()) ? std::move(pages) : nullptr;
} catch (const Xbyak::Error& error) {
  if (error != Xbyak::ERR_CODE_IS_TOO_BIG) ++refusals;
  return nullptr;
}

u64 assembler_refusals() { return refusals; }

}  // namespace cuwhy::engine
