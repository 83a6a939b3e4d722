#include "virtual_gpu/engine/lowering/kernel_ir.h"

#include "virtual_gpu/engine/windows.h"
#include "virtual_gpu/ptx/parser.h"

namespace cuwhy::engine {
namespace {

// Enough for the host's widest indivisible access.
constexpr u32 kHostAlignment = 16;

}  // namespace

KernelIr::KernelIr(const ptx::Index& module, Variables& module_variables)
    : index(module), variables(module_variables), call_depth_(new_register(true)) {
  program.target = index.target;
  program.files = &index.files;
}

Slot KernelIr::new_register(bool wide, u32 count) {
  if (register_count + u64{count} > 4 * u64{ptx::kMostRegisters})
    throw error("a kernel with so many registers");
  return {.index = std::exchange(register_count, register_count + count), .wide = wide};
}

Slot KernelIr::preset(Preset::Kind kind, u64 value, ptx::Type type) {
  const auto [found, is_new] = presets_.try_emplace({value, kind, type});
  if (is_new) {
    found->second = new_register(size_of(type) == 8);
    program.presets.push_back({kind, type, value, found->second});
  }
  return found->second;
}

Slot KernelIr::constant(u64 bits, bool wide) {
  return preset(Preset::Kind::Constant, wide ? bits : static_cast<u32>(bits),
                wide ? ptx::Type::B64 : ptx::Type::B32);
}

u32 KernelIr::new_block() {
  program.blocks.push_back({.end = BasicBlock::End::Exit});
  return program.blocks.size() - 1;
}

void KernelIr::begin(u32 block) {
  current_ = block;
  current().first_op = current().end_op = program.ops.size();
}

Op& KernelIr::add_op(Handler handler, std::span<const Slot> outputs, std::span<const Slot> inputs,
                     u32 position) {
  first_slots_.push_back(program.slots.size());
  program.slots.insert(program.slots.end(), outputs.begin(), outputs.end());
  program.slots.insert(program.slots.end(), inputs.begin(), inputs.end());
  program.op_positions.push_back(position);
  program.ops.push_back({.run = handler,
                         .output_count = static_cast<u8>(outputs.size()),
                         .input_count = static_cast<u8>(inputs.size())});
  current().end_op = program.ops.size();
  return program.ops.back();
}

std::span<Slot> KernelIr::slots_of(size_t op) {
  return std::span(program.slots)
      .subspan(first_slots_[op], program.ops[op].output_count + program.ops[op].input_count);
}

void KernelIr::finish_ops() {
  for (size_t op = 0; op < program.ops.size(); ++op) program.ops[op].slots = slots_of(op).data();
}

void KernelIr::keep_ops(const std::vector<u32>& numbers) {
  std::vector<Op> ops;
  std::vector<u32> positions;
  ops.reserve(numbers.size());
  positions.reserve(numbers.size());
  for (const u32 number : numbers) {
    ops.push_back(program.ops[number]);
    positions.push_back(program.op_positions[number]);
  }
  program.ops = std::move(ops);
  program.op_positions = std::move(positions);
}

// All dynamic arrays are one.
u32 KernelIr::shared_array(const ptx::Variable& variable) {
  const bool dynamic = variable.size == 0;
  auto& arrays = program.shared_arrays;
  const auto [found, is_new] =
      shared_arrays_.try_emplace(dynamic ? nullptr : variable.name.data(), arrays.size());
  if (!is_new) return found->second;
  if (arrays.size() == kMostSharedArrays || variable.size > kLargestSharedArray) {
    shared_arrays_.erase(found);
    throw error("more than {} shared arrays, or one of over 1 MiB", kMostSharedArrays);
  }
  arrays.push_back(
      {.name = std::string(variable.name), .size = static_cast<u32>(variable.size), .dynamic = dynamic});
  if (!variable.is_extern) program.static_shared_bytes += variable.size;
  u32 end = 0;
  for (Array& array : arrays) {
    if (!array.dynamic) array.offset = std::exchange(end, end + round_up(array.size, kHostAlignment));
  }
  for (Array& array : arrays) {
    if (array.dynamic) array.offset = end;
  }
  return found->second;
}

u32 KernelIr::new_local_array(std::string_view name, u64 size) {
  if (program.local_arrays.size() == kMostLocalArrays || program.frame_bytes + size > kLargestFrame) {
    throw error("more than 512 KiB of local memory a thread");
  }
  program.local_arrays.push_back({std::string(name), program.frame_bytes, static_cast<u32>(size)});
  program.frame_bytes += round_up(size, kHostAlignment);
  return program.local_arrays.size() - 1;
}

u32 KernelIr::routine_for(u32 function_number) {
  const auto [found, is_new] = routines_.try_emplace(function_number, routine_functions.size());
  if (is_new) {
    routine_functions.push_back(function_number);
    program.routines.push_back({.address = function_address(function_number)});
  }
  return found->second;
}

}  // namespace cuwhy::engine
