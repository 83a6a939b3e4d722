#include "virtual_gpu/engine/module.h"

#include <mutex>

#include "virtual_gpu/engine/lowering/lower.h"
#include "virtual_gpu/engine/windows.h"
#include "virtual_gpu/ptx/parser.h"

namespace cuwhy::engine {
namespace {

u64 function_number(u64 address) {
  return (address - function_address(0)) / (function_address(1) - function_address(0));
}

}  // namespace

struct Module::State {
  std::string text;
  ptx::Index index;
  std::optional<Variables> variables;
  std::mutex mutex;
  std::unordered_map<u32, Result<Kernel>> kernels;
};

Module::Module(std::unique_ptr<State> state) : state_(std::move(state)) {}
Module::~Module() = default;

Result<std::unique_ptr<Module>> Module::load(std::string ptx, memory::AddressSpace& memory, int device) {
  auto state = std::make_unique<State>();
  state->text = std::move(ptx);
  auto index = ptx::index_module(state->text);
  if (!index) return index.error();
  state->index = std::move(*index);
  state->variables.emplace(state->index, memory, device);
  return std::unique_ptr<Module>(new Module(std::move(state)));
}

int Module::target() const { return state_->index.target; }

std::vector<std::string> Module::kernel_names() const {
  std::vector<std::string> names;
  for (const ptx::FunctionText& function : state_->index.functions) {
    if (function.is_kernel) names.emplace_back(function.name);
  }
  return names;
}

bool Module::has_kernel(std::string_view name) const {
  const auto found = state_->index.function_numbers.find(name);
  return found != state_->index.function_numbers.end() && state_->index.functions[found->second].is_kernel;
}

Result<const Kernel*> Module::kernel(std::string_view name) {
  if (!has_kernel(name)) return error("the module's PTX has no such kernel");
  const u32 number = state_->index.function_numbers.at(name);
  const std::lock_guard lock(state_->mutex);
  auto found = state_->kernels.find(number);
  if (found == state_->kernels.end()) {
    found = state_->kernels.emplace(number, lower_kernel(state_->index, *state_->variables, number)).first;
  }
  if (!found->second) return found->second.error();
  return &*found->second;
}

Result<const Kernel*> Module::kernel_at(u64 address) {
  const u64 number = function_number(address);
  if (number >= state_->index.functions.size()) return error("its address is of no kernel of this module");
  return kernel(state_->index.functions[number].name);
}

std::vector<std::string_view> Module::functions_of(const Kernel& kernel) const {
  std::vector<std::string_view> names;
  for (const Routine& routine : kernel.program->routines)
    names.push_back(state_->index.functions.at(function_number(routine.address)).name);
  return names;
}

Result<memory::Extent> Module::variable(std::string_view name) try {
  const std::lock_guard lock(state_->mutex);
  return state_->variables->extent_of(name);
} catch (const Error& failure) {
  return failure;
}

std::string_view Module::text() const { return state_->text; }

std::vector<std::pair<std::string, memory::Extent>> Module::variables() const {
  const std::lock_guard lock(state_->mutex);
  const auto& extents = state_->variables->extents();
  return {extents.begin(), extents.end()};
}

Result<> Module::bind_variable(std::string_view name, const memory::Extent& extent) {
  const auto declared = state_->index.variables.find(name);
  if (declared == state_->index.variables.end()) return error("the module has no variable `{}`", name);
  const std::lock_guard lock(state_->mutex);
  state_->variables->bind(declared->second, extent);
  return {};
}

}  // namespace cuwhy::engine
