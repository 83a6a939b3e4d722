// The memory of a module's __device__, __constant__ and __managed__ variables, made on first use.
#pragma once

#include <unordered_map>

#include "virtual_gpu/memory/address_space.h"
#include "virtual_gpu/ptx/syntax.h"

namespace cuwhy::engine {

// A literal's bits as a value of this type.
u64 literal_bits(const ptx::Operand& literal, ptx::Type type);

class Variables {
 public:
  Variables(const ptx::Index& index, memory::AddressSpace& memory, int device)
      : index_(index), memory_(memory), device_(device) {}
  ~Variables();
  Variables(const Variables&) = delete;
  Variables& operator=(const Variables&) = delete;

  // These throw Error.
  memory::Extent extent_of(std::string_view name);
  // Of a variable or a function.
  u64 address_of(std::string_view name);

  const std::unordered_map<std::string_view, memory::Extent>& extents() const { return extents_; }
  void bind(const ptx::Variable& variable, const memory::Extent& extent) { extents_[variable.name] = extent; }

 private:
  const memory::Extent& allocate(std::string_view name);
  u64 address_before_initializing(std::string_view name);
  void initialize(const ptx::Variable& variable);

  const ptx::Index& index_;
  memory::AddressSpace& memory_;
  int device_;
  std::unordered_map<std::string_view, memory::Extent> extents_;
  std::vector<const ptx::Variable*> uninitialized_;
};

}  // namespace cuwhy::engine
