// Every instruction is a row in its family's table: a mnemonic, and the function that lowers it.
#pragma once

#include "virtual_gpu/engine/lowering/builder.h"

namespace cuwhy::engine {

using Lowering = void (*)(Builder&);

struct InstructionRow {
  std::string_view mnemonic;
  Lowering lower;
};

using Family = std::span<const InstructionRow>;

// Null for an unknown mnemonic. `add` and its like are in two families, and `spelling`'s types tell which.
Lowering find_instruction(std::string_view mnemonic, std::string_view spelling);

Family integer_instructions();
Family float_instructions();
Family bit_instructions();
Family comparison_instructions();
Family conversion_instructions();
Family move_instructions();
Family memory_instructions();
Family atomic_instructions();
Family warp_instructions();
Family barrier_instructions();
Family mbarrier_instructions();
Family mma_instructions();
Family wmma_instructions();
Family control_instructions();
Family call_instructions();

// What a function does before its first instruction, and when it returns.
void lower_entry(Builder& builder, const ptx::Function& function);
void lower_return(Builder& builder, const ptx::Function& function);

// Makes a thread that reaches the ops from `first_op` on stop there, as unsupported.
void refuse(Builder& builder, std::string problem, size_t first_op);

// A call of printf's or assert's implementation; false for any other name.
bool lower_builtin_call(Builder& builder, std::string_view name, const std::vector<u32>& arguments,
                        const std::vector<u32>& results);

// For families that build on loads and stores.
Slots emit_load(Builder& builder, const Address& where, Type type, u32 count = 1, Ordering ordering = {});
void emit_store(Builder& builder, const Address& where, Type type, const Slots& values,
                Ordering ordering = {});

// Takes the modifiers that order an access or bound its scope. A strong load may poll.
Ordering take_ordering(Modifiers& modifiers);

}  // namespace cuwhy::engine
