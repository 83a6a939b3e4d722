// Device code that the program has registered or loaded. It reaches the engine when first used.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <string>

#include "virtual_gpu/device/handles.h"
#include "virtual_gpu/device/image.h"
#include "virtual_gpu/device/registers.h"
#include "virtual_gpu/engine/module.h"

namespace cuwhy::device {

class Library;

// A kernel on one device.
struct LoadedKernel {
  const engine::Kernel* kernel = nullptr;
  // What a dry call gets for a kernel that is not loaded: one with no limits of its own.
  std::shared_ptr<const engine::Kernel> unread;
  std::optional<u32> most_dynamic_shared;  // Once the program has opted in to more.
  bool allows_large_clusters = false;
  std::optional<Registers> registers;  // Once looked up.
};

// A kernel or a variable, by name.
struct Symbol {
  Library* library = nullptr;
  const char* name = "";

  // These record why, if they fail.
  Status load_kernel(LoadedKernel** out) const;
  Status load_variable(memory::Extent* out) const;
};

class Library : public std::enable_shared_from_this<Library> {
 public:
  // The image must stay in memory.
  explicit Library(const void* image) : image_(image) {}
  explicit Library(Ptx ptx);

  // For the current device. If there is none, `wanted` is recorded as unchecked.
  Status load(engine::Module** out, const char* wanted);
  // On a device where it is loaded.
  engine::Module& module_on(int device) const { return *modules_.at(device); }
  Status find_kernel(Symbol** out, const char* name);
  Status find_variable(memory::Extent* out, const char* name);
  Result<memory::Extent> variable_in(engine::Module& module, const char* name);

  const void* image() const { return image_; }
  const ImageOutline& outline();

  // __managed__ variables: the program reaches each through a pointer that we set.
  void add_managed_variable(void** pointer, const char* name) { managed_.emplace_back(pointer, name); }
  Status bind_managed_variables();
  // Each device's module has its own copy of them. The first one's is the true one, and another is brought up
  // to date around each launch.
  enum class Mirror : u8 { In, Out };
  void mirror_managed_variables(int device, Mirror direction);

  // Empty until it is loaded.
  LoadedKernel& kernel_on(int device, std::string_view name);

 private:
  const void* image_ = nullptr;
  Ptx ptx_;
  std::optional<ImageOutline> outline_;
  engine::Module* first_module_ = nullptr;
  std::map<int, std::unique_ptr<engine::Module>> modules_;
  std::map<int, std::map<std::string, LoadedKernel, std::less<>>> kernels_;
  std::map<std::string, Symbol, std::less<>> looked_up_;
  std::vector<std::pair<void**, const char*>> managed_;
};

// What a finding calls a kernel.
std::string kernel_title(std::string_view mangled);

}  // namespace cuwhy::device
