#include "virtual_gpu/engine/lowering/variables.h"

#include <bit>
#include <cstring>

#include "virtual_gpu/engine/windows.h"
#include "virtual_gpu/ptx/parser.h"

namespace cuwhy::engine {

u64 literal_bits(const ptx::Operand& literal, ptx::Type type) {
  using Kind = ptx::Operand::Kind;
  if (type == ptx::Type::Pred) return literal.bits != 0 ? ~0U : 0;
  if ((type != ptx::Type::F32 || literal.kind == Kind::Single) &&
      (type != ptx::Type::F64 || literal.kind == Kind::Double)) {
    return literal.bits;
  }
  auto value = static_cast<double>(static_cast<i64>(literal.bits));
  if (literal.kind == Kind::Single) value = std::bit_cast<float>(static_cast<u32>(literal.bits));
  if (literal.kind == Kind::Double) value = std::bit_cast<double>(literal.bits);
  return type == ptx::Type::F32 ? std::bit_cast<u32>(static_cast<float>(value)) : std::bit_cast<u64>(value);
}

Variables::~Variables() {
  for (const auto& [name, extent] : extents_) memory_.free(extent.address, nullptr);
}

memory::Extent Variables::extent_of(std::string_view name) {
  const memory::Extent extent = allocate(name);
  // An initializer may name other variables, in a chain of any length.
  while (!uninitialized_.empty()) {
    const ptx::Variable* variable = uninitialized_.back();
    uninitialized_.pop_back();
    initialize(*variable);
  }
  return extent;
}

u64 Variables::address_of(std::string_view name) {
  return index_.variables.contains(name) ? extent_of(name).address : address_before_initializing(name);
}

u64 Variables::address_before_initializing(std::string_view name) {
  if (const auto function = index_.function_numbers.find(name); function != index_.function_numbers.end()) {
    return function_address(function->second);
  }
  // A table of virtual functions names this one, which no module defines.
  return name == "__cxa_pure_virtual" ? 0 : allocate(name).address;
}

const memory::Extent& Variables::allocate(std::string_view name) {
  if (const auto known = extents_.find(name); known != extents_.end()) return known->second;
  const auto declared = index_.variables.find(name);
  if (declared == index_.variables.end() || declared->second.is_extern ||
      declared->second.space < ptx::StateSpace::Global) {
    throw error("`{}`, which the module does not define", name);
  }
  const ptx::Variable& variable = declared->second;
  u64 size = variable.size;
  if (!variable.initializer.empty()) {
    const auto values = ptx::parse_initializer(variable.initializer);
    if (!values) throw values.error();
    size = std::max<u64>(size, values->size() * size_of(variable.type));
  }
  memory::Kind kind = variable.is_managed ? memory::Kind::Managed : memory::Kind::Variable;
  if (variable.space == ptx::StateSpace::Constant) kind = memory::Kind::Constant;
  const auto extent = memory_.allocate(kind, device_, size, nullptr, std::string(name));
  if (!extent) throw error("`{}`, for which the host has no memory", name);
  std::memset(extent->data, 0, size);
  uninitialized_.push_back(&variable);
  return extents_[variable.name] = *extent;
}

void Variables::initialize(const ptx::Variable& variable) {
  const auto values = ptx::parse_initializer(variable.initializer);
  u8* next = extents_[variable.name].data;
  for (const auto& [value, shift] : *values) {
    const bool is_address = value.kind == ptx::Operand::Kind::Name;
    const u64 bits = is_address ? address_before_initializing(value.name) + value.bits
                                : literal_bits(value, variable.type);
    const u128 element = bits >> shift;
    std::memcpy(next, &element, size_of(variable.type));
    next += size_of(variable.type);
  }
}

}  // namespace cuwhy::engine
