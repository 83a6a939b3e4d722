// One PTX module, loaded on one device: its variables in memory, and its kernels lowered on first use.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/support/result.h"
#include "virtual_gpu/memory/address_space.h"

namespace cuwhy::engine {

struct Program;
class TraceCache;

struct Parameter {
  u32 offset = 0;
  u32 size = 0;
};

struct Kernel {
  std::string name;  // Mangled.
  std::vector<Parameter> parameters;
  u32 parameter_bytes = 0;
  u32 static_shared_bytes = 0;
  u32 local_bytes = 0;
  u32 max_threads = 0;                    // From `.maxntid`; 0 when it has none.
  std::array<u32, 3> required_block{};    // From `.reqntid`; zeros when it has none.
  std::array<u32, 3> required_cluster{};  // From `.reqnctapercluster`, in the same way.
  int target = 0;                         // The module's `.target`, as 10 x major + minor.
  bool only_returns = false;
  u32 register_limit = 0;  // From `.maxnreg`; 0 if it has none.
  std::shared_ptr<const Program> program;
  std::shared_ptr<TraceCache> traces;
};

// Safe to use from many threads.
class Module {
 public:
  // Only indexes the text. Variables get their memory when first used, and lose it with the module.
  static Result<std::unique_ptr<Module>> load(std::string ptx, memory::AddressSpace& memory, int device);
  ~Module();

  int target() const;
  std::vector<std::string> kernel_names() const;
  bool has_kernel(std::string_view name) const;
  // Fails on PTX that cannot be read. An instruction that we cannot execute fails the launch that reaches it.
  Result<const Kernel*> kernel(std::string_view name);
  // By the address that device code has for it.
  Result<const Kernel*> kernel_at(u64 address);
  // Its own name, and those of all that it may call.
  std::vector<std::string_view> functions_of(const Kernel& kernel) const;
  // A __device__, __constant__ or __managed__ variable.
  Result<memory::Extent> variable(std::string_view name);

  std::string_view text() const;
  // The variables that have their memory already.
  std::vector<std::pair<std::string, memory::Extent>> variables() const;
  // Gives a variable memory that exists, in the place of its own. Call it before `kernel`.
  Result<> bind_variable(std::string_view name, const memory::Extent& extent);

 private:
  struct State;
  explicit Module(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace cuwhy::engine
