// What the names in one function stand for.
#pragma once

#include <unordered_map>

#include "virtual_gpu/engine/lowering/kernel_ir.h"

namespace cuwhy::engine {

struct Symbol {
  enum class Kind : u8 { Register, Label, KernelParameter, Local, Shared };

  Kind kind{};
  Slot slot;
  u32 number = 0;   // How many registers; a basic block; a parameter's offset; a local array.
  u64 address = 0;  // Of a kernel's parameter.
  const ptx::Variable* variable = nullptr;
  const ptx::Label* label = nullptr;
};

class Symbols {
 public:
  explicit Symbols(const ptx::Function& function) : function_(function) {}

  void add(u32 scope, std::string_view name, const Symbol& symbol) { names_[{scope, name}] = symbol; }
  // `%r<8>` declares %r0 to %r7.
  void add_range(u32 scope, std::string_view prefix, const Symbol& symbol) {
    ranges_[{scope, prefix}] = symbol;
  }
  std::optional<Symbol> find(u32 scope, std::string_view name) const;

 private:
  using Key = std::pair<u32, std::string_view>;
  struct Hash {
    size_t operator()(const Key& key) const {
      size_t hash = key.first;
      for (const char letter : key.second) hash = hash * 131 + letter;
      return hash;
    }
  };

  const ptx::Function& function_;
  std::unordered_map<Key, Symbol, Hash> names_;
  std::unordered_map<Key, Symbol, Hash> ranges_;
};

}  // namespace cuwhy::engine
