// A PTX module as it is written. Every view points into the module's text.
#pragma once

#include <array>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "virtual_gpu/ptx/type.h"

namespace cuwhy::ptx {

struct Operand {
  enum class Kind : u8 {
    Name,     // A register, variable, label or function, plus `bits` as an offset.
    Integer,  // `bits`
    Single,   // `bits` of a float
    Double,   // `bits` of a double
    Address,  // [name + bits]; the name may be empty.
    List,     // {a, b} or (a, b)
    Pair,     // a|b
  };

  Kind kind = Kind::Name;
  bool negated = false;
  std::string_view name;
  u64 bits = 0;
  std::vector<Operand> items;
};

enum class StateSpace : u8 { Register, Param, Local, Shared, Global, Constant };

struct Variable {
  std::string_view name;
  StateSpace space{};
  Type type{};
  u32 alignment = 1;
  u64 size = 0;       // In bytes; 0 for `name[]`.
  u32 registers = 0;  // The N of `%r<N>`.
  u32 scope = 0;
  bool is_extern = false;
  bool is_managed = false;
  std::string_view initializer;
};

// A line of the source that the PTX was compiled from.
struct Position {
  static constexpr u32 kNone = ~0U;

  u32 file = 0;
  u32 line = 0;
  u32 column = 0;
  u32 inlined_at = kNone;  // Another position of the same list.
};

struct Instruction {
  std::string_view mnemonic;  // With its modifiers: "ld.global.f32".
  Operand guard;              // Its name is empty when there is none.
  std::vector<Operand> operands;
  u32 scope = 0;
  u32 position = Position::kNone;
};

struct Label {
  std::string_view name;
  u32 scope = 0;
  u32 instruction = 0;
  std::vector<std::string_view> targets;  // Of a `.branchtargets` table.
};

struct Function {
  std::string_view name;
  std::vector<Variable> results;
  std::vector<Variable> parameters;
  std::array<u32, 3> max_block{};
  std::array<u32, 3> required_block{};
  std::array<u32, 3> required_cluster{};
  u32 register_limit = 0;
  std::vector<u32> parent_scopes;  // Scope 0 is the body.
  std::vector<Variable> variables;
  std::vector<Label> labels;
  std::vector<Instruction> instructions;
  std::vector<Position> positions;
};

struct FunctionText {
  std::string_view name;
  std::string_view text;
  bool is_kernel = false;
};

// What one quick pass over a module finds; bodies are parsed when they are needed.
struct Index {
  int target = 0;
  std::vector<FunctionText> functions;
  std::unordered_map<std::string_view, u32> function_numbers;
  std::unordered_map<std::string_view, Variable> variables;
  std::map<u32, std::string> files;
  std::vector<std::string_view> private_names;  // Defined here, and not for other modules to link to.
};

// One element of a variable's initializer: `constant`, or a symbol's address, or one byte of that address.
struct InitialValue {
  Operand value;
  u32 shift = 0;
};

}  // namespace cuwhy::ptx
