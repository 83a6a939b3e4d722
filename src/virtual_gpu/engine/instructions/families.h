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
Family video_instructions();
Family stack_instructions();
Family texture_instructions();
Family wgmma_instructions();
Family tcgen05_instructions();
Family tensormap_instructions();

// `cp.async.bulk` and `cp.reduce.async.bulk`, once `bulk` is taken.
void lower_bulk_copy(Builder& builder);
// `add`, `min` and `max` on pairs of 16-bit integers or with `.relu`; null for any other instruction.
Lowering find_packed_integer_instruction(std::string_view mnemonic, std::string_view spelling);
// Gives a function that uses `alloca` its stack.
void lower_stack_entry(Builder& builder, const ptx::Function& function);
Slot generic_address(Builder& builder, const Address& where);
void emit_await_at(Builder& builder, Queue queue, const Address& mbarrier);
// The ops that tell the race check of a group of asynchronous operations, and of a wait for all but
// `pending`.
void emit_commit(Builder& builder, Queue queue);
void emit_await(Builder& builder, Queue queue, u64 pending);

// What a function does before its first instruction, and when it returns.
void lower_entry(Builder& builder, const ptx::Function& function);
void lower_return(Builder& builder, const ptx::Function& function);

// Makes a thread that reaches the ops from `first_op` on stop there, as unsupported.
void refuse(Builder& builder, std::string problem, size_t first_op);

// A call of the implementation of printf, assert, malloc or free; false for any other name.
bool lower_builtin_call(Builder& builder, std::string_view name, const std::vector<u32>& arguments,
                        const std::vector<u32>& results);

// The same for the device runtime.
bool lower_runtime_call(Builder& builder, std::string_view name, const std::vector<u32>& arguments,
                        const std::vector<u32>& results);

// For families that build on loads and stores.
Slots emit_load(Builder& builder, const Address& where, Type type, u32 count = 1, Ordering ordering = {});
void emit_store(Builder& builder, const Address& where, Type type, const Slots& values,
                Ordering ordering = {});

// Takes the modifiers that order an access or bound its scope. A strong load may poll.
Ordering take_ordering(Modifiers& modifiers);

}  // namespace cuwhy::engine
