// What an instruction family uses to turn one PTX instruction into ops.
#pragma once

#include <initializer_list>

#include "core/support/result.h"
#include "virtual_gpu/engine/lowering/symbols.h"

namespace cuwhy::engine {

using ptx::Type;
using Slots = std::vector<Slot>;

// The modifiers of an instruction. One that no family takes makes the instruction unsupported.
class Modifiers {
 public:
  // Returns the mnemonic without them.
  std::string_view split(std::string_view spelling);

  bool take(std::string_view name);
  // The index of the one that is there.
  std::optional<u32> take_one(std::initializer_list<std::string_view> names);
  // The same, where one must be there.
  u32 take_choice(std::initializer_list<std::string_view> names);
  // For hints, which change no result. True if any was there.
  bool ignore(std::initializer_list<std::string_view> names);
  std::optional<std::string_view> take_starting(std::string_view prefix);
  // The first that is left.
  Type take_type();
  Space take_space();
  // 1 without `.v2`, `.v4` or `.v8`.
  u32 take_vector_length();
  bool empty() const { return names_.empty(); }

 private:
  std::vector<std::string_view> names_;
};

struct Address {
  Slot base;
  i64 offset = 0;
  Space space{};
};

struct Computation {
  Opcode opcode = Opcode::Compute;
  Type type = Type::B32;
  u16 float_mode = 0;
};

// Thrown for a form of an instruction that its family does not know.
struct UnknownForm {};

inline void require(bool known) {
  if (!known) throw UnknownForm{};
}

// Methods throw UnknownForm or Error.
class Builder {
 public:
  Builder(KernelIr& program_draft, const ptx::Function& function, u32 routine)
      : ir(program_draft), symbols(function), routine_(routine) {}

  void start(const ptx::Instruction& instruction, u32 position);

  size_t operand_count() const { return instruction_->operands.size(); }
  const ptx::Operand& operand(size_t number) const;
  // The operands in braces, or a single one as a list of one.
  std::span<const ptx::Operand> items(size_t number) const;
  std::optional<Symbol> find(std::string_view name) const { return symbols.find(instruction_->scope, name); }
  u64 literal(size_t number) const;

  Slot value(const ptx::Operand& source, Type type);
  Slot input(size_t number, Type type) { return value(operand(number), type); }
  // `count` operands from the second on.
  Slots inputs(size_t count, Type type);
  Address address(size_t number, Space space);
  Slot local_array_address(u32 array);
  Slot constant(u64 bits, Type type = Type::B32) { return ir.constant(bits, size_of(type) == 8); }
  Slot temporary(Type type) { return ir.new_register(size_of(type) == 8); }

  Slot compute(const Lanewise* function, const Slots& from, Computation how = {});
  Op& emit(Handler handler, const Slots& outputs, const Slots& from);
  Op& emit_access(Handler handler, const Slots& outputs, const Address& where, u32 size,
                  const Slots& more = {});
  // Says that the last op's result may change because of what other threads do.
  void mark_polling();
  // Gives the destination this value, extended as `type` says if the register is wider.
  void define(const ptx::Operand& destination, Slot result, Type type);
  void define(Slot result, Type type) { define(operand(0), result, type); }
  void assign(Slot destination, Slot result);
  // Between 32 and 64 bits of storage; `type` says how to extend.
  Slot resize(Slot source, Type type, bool wide);

  u32 label(const ptx::Operand& target) const;
  // Each of these ends the current basic block and begins the one that follows it.
  void end_block(BasicBlock::End end, u32 next = BasicBlock::kNone);
  void branch(Slot condition, bool when, u32 target);
  // The ops that follow run when the lanes of `members` have all arrived.
  void gather(Slot members, BasicBlock::Gather kind);
  // Ends the current basic block by going on to this one.
  void continue_in(u32 block);

  u32 routine() const { return routine_; }
  // The carry flag of `add.cc` and its relatives, as 0 or 1.
  Slot carry();
  // What `alloca` takes from. Only a function that has one has it.
  struct Stack {
    static constexpr u32 kBytes = 16 << 10;
    u32 array = 0;
    Slot used;
  };
  std::optional<Stack> stack;

  KernelIr& ir;
  Symbols symbols;
  Modifiers modifiers;
  u32 return_block = 0;

 private:
  Slot named_value(const ptx::Operand& source, Type type);
  std::optional<Slot> special_register(std::string_view name);
  std::optional<u64> fixed_address(std::string_view name, const std::optional<Symbol>& symbol);
  bool redirect(Slot result, Slot destination);

  const ptx::Instruction* instruction_ = nullptr;
  u32 routine_;
  u32 position_ = ptx::Position::kNone;
  size_t first_op_ = 0;
  u32 first_temporary_ = 0;
  std::optional<Slot> carry_;
};

}  // namespace cuwhy::engine
