// Xbyak's assembler, with what all parts of a trace's code agree on.
#pragma once

#include <xbyak/xbyak.h>

#include <bit>
#include <map>
#include <string>

#include "virtual_gpu/engine/compiler/trace.h"

namespace cuwhy::engine {

// A ymm register, or under AVX-512 a zmm.
using Vector = Xbyak::Ymm;

class Assembler : public Xbyak::CodeGenerator {
 public:
  // Throws Xbyak::Error once the room is used up.
  Assembler(u8* start, size_t room, const Registers& layout) : CodeGenerator(room, start), layout(layout) {}

  const Registers& layout;
  const bool has_avx512 = layout.unit() == VectorUnit::Avx512;
  const size_t vector_bytes = has_avx512 ? 64 : 32;

  // Any emitter may overwrite the last two vector registers. All before them hold values.
  const int value_registers = (has_avx512 ? 32 : 16) - 2;
  const Vector first_scratch = vector(value_registers);
  const Vector second_scratch = vector(value_registers + 1);

  Vector vector(int number) const {
    return has_avx512 ? Vector(number, Xbyak::Operand::ZMM, 512) : Vector(number);
  }

  // A TraceFunction's arguments, in registers that calls preserve. No other register is.
  const Xbyak::Reg64 the_block = rbx;
  const Xbyak::Reg64 descriptors = r12;
  const Xbyak::Reg64 storage = r13;
  const Xbyak::Reg64 cells = r14;
  const Xbyak::Reg64 epoch = r15;

  Xbyak::Address cell(size_t step) const { return qword[cells + step * sizeof(u64)]; }
  Xbyak::RegExp lanes_of(Slot slot) const { return storage + layout.offset_of(slot); }

  void load(const Xbyak::Reg64& target, Number number) {
    if (number.known()) return mov(target, number.sample);
    mov(target, cell(number.step));
  }

  template <class Function>
  void call_out(Function* function) {
    mov(rax, std::bit_cast<u64>(function));
    call(rax);
  }

  // A copy that lies behind the code.
  Xbyak::Address constant(const void* bytes, size_t size) {
    return ptr[rip + constants_[std::string(static_cast<const char*>(bytes), size)]];
  }
  Xbyak::Address constant(const Table& table) { return constant(table->data(), table->size() * sizeof(u32)); }
  template <class Plain>
  requires std::is_trivially_copyable_v<Plain> Xbyak::Address constant(const Plain& value) {
    return constant(&value, sizeof value);
  }
  template <class Word>
  Xbyak::Address in_all_lanes(Word word) {
    const std::vector<Word> lanes(vector_bytes / sizeof(Word), word);
    return constant(lanes.data(), vector_bytes);
  }

  void append_constants() {
    for (auto& [bytes, label] : constants_) {
      while (getSize() % vector_bytes != 0) db(0);
      L(label);
      db(reinterpret_cast<const u8*>(bytes.data()), bytes.size());
    }
  }

  static constexpr size_t kWarpBytes = kWarpSize * sizeof(u32);
  // At the stack pointer, for the arguments and results of calls.
  static constexpr size_t kStackRoom = 4 * sizeof(u64);

 private:
  std::map<std::string, Xbyak::Label> constants_;
};

// The parts of a trace's code. Scalar steps jump to `misfit` when they fail.
void emit_scalar_steps(Assembler& code, const Trace& trace, const Xbyak::Label& misfit);
void emit_vector_steps(Assembler& code, const Trace& trace);

}  // namespace cuwhy::engine
