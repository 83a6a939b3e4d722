#include "virtual_gpu/device/library.h"

#include <cstring>

#include "core/session/journal.h"
#include "core/support/files.h"
#include "core/support/text.h"
#include "virtual_gpu/device/dry_call.h"
#include "virtual_gpu/device/host_memory.h"
#include "virtual_gpu/device/machine.h"
#include "virtual_gpu/device/native_stack.h"
#include "virtual_gpu/device/profile.h"
#include "virtual_gpu/device/scanning.h"

namespace cuwhy::device {
namespace {

constexpr const char* kReportIt = "this is a gap in cuwhy: please report it, with this message";

}  // namespace

std::string kernel_title(std::string_view mangled) {
  return fmt::format("kernel `{}`", short_function_name(demangle(mangled)));
}

Library::Library(Ptx ptx) : ptx_(std::move(ptx)) {
  outline_ = {.target = profile().arch,
              .register_limit = std::min(ptx_.register_limit, binary::register_limit_of_ptx(ptx_.text))};
}

Status Library::load(engine::Module** out, const char* wanted) {
  const int device = this_thread().device;
  if (const auto found = modules_.find(device); found != modules_.end()) {
    *out = found->second.get();
    return Status::Success;
  }
  Ptx ptx = image_ != nullptr ? ptx_at(image_) : ptx_;
  if (!failed(ptx.status)) {
    auto module = engine::Module::load(std::move(ptx.text), machine().memory, device);
    if (module) {
      *out = (modules_[device] = std::move(*module)).get();
      if (first_module_ == nullptr) first_module_ = *out;
      return Status::Success;
    }
    ptx = {.status = Status::InvalidPtx,
           .reason = "its PTX cannot be read: " + module.error().message,
           .help = kReportIt};
  }
  std::string name = fmt::format("`{}`", short_function_name(demangle(wanted)));
  if (const std::string file = frame_at(address_of(image_)).binary; file != "?") {
    name += fmt::format(" in {}", file_name_of(file));
    if (ptx.status == Status::NoKernelImageForDevice) ptx.help = advice_without_ptx(file);
  }
  session::log(
      Unchecked{.name = std::move(name), .reason = ptx.reason, .help = ptx.help, .skipped_work = true});
  return ptx.status;
}

const ImageOutline& Library::outline() {
  if (!outline_) outline_ = image_ != nullptr ? outline_at(image_) : ImageOutline{.target = profile().arch};
  return *outline_;
}

Status Library::find_kernel(Symbol** out, const char* name) {
  engine::Module* module = nullptr;
  CUWHY_TRY(load(&module, name));
  if (!module->has_kernel(name)) return Status::SymbolNotFound;
  auto& [kept_name, symbol] = *looked_up_.try_emplace(name).first;
  symbol.library = this;
  symbol.name = kept_name.c_str();
  *out = &symbol;
  return Status::Success;
}

Result<memory::Extent> Library::variable_in(engine::Module& module, const char* name) {
  auto extent = module.variable(name);
  return extent && extent->kind == memory::Kind::Managed && !managed_.empty() ? first_module_->variable(name)
                                                                              : extent;
}

Status Library::find_variable(memory::Extent* out, const char* name) {
  engine::Module* module = nullptr;
  CUWHY_TRY(load(&module, name));
  const auto extent = variable_in(*module, name);
  if (!extent) return Status::SymbolNotFound;
  *out = *extent;
  return Status::Success;
}

Status Library::bind_managed_variables() {
  for (const auto& [pointer, name] : managed_) {
    memory::Extent extent;
    CUWHY_TRY(Symbol{.library = this, .name = name}.load_variable(&extent));
    *pointer = extent.data;
  }
  return Status::Success;
}

void Library::mirror_managed_variables(int device, Mirror direction) {
  if (managed_.empty() || modules_.at(device).get() == first_module_) return;
  for (const auto& [pointer, name] : managed_) {
    auto from = first_module_->variable(name);
    auto to = modules_.at(device)->variable(name);
    if (direction == Mirror::Out) std::swap(from, to);
    if (from && to) std::memcpy(to->data, from->data, from->size);
  }
}

LoadedKernel& Library::kernel_on(int device, std::string_view name) {
  auto& kernels = kernels_[device];
  const auto found = kernels.find(name);
  return found != kernels.end() ? found->second : kernels[std::string(name)];
}

Status Symbol::load_kernel(LoadedKernel** out) const {
  LoadedKernel& loaded = library->kernel_on(this_thread().device, name);
  auto& unread = loaded.unread;
  *out = &loaded;
  if (loaded.kernel != nullptr && loaded.kernel != unread.get()) return Status::Success;
  if (may_turn_dry() && !library->outline().has_ptx) turn_dry();
  if (is_dry() || (is_scanning() && !library->outline().has_ptx)) {
    if (!unread)
      unread =
          std::make_shared<engine::Kernel>(engine::Kernel{.name = name, .target = library->outline().target});
    loaded.kernel = unread.get();
    return Status::Success;
  }
  engine::Module* module = nullptr;
  CUWHY_TRY(library->load(&module, name));
  const auto kernel = module->kernel(name);
  if (!kernel) {
    session::log(Unchecked{.name = kernel_title(name),
                           .reason = kernel.error().message,
                           .help = kReportIt,
                           .skipped_work = true});
    return Status::InvalidPtx;
  }
  loaded.kernel = *kernel;
  return Status::Success;
}

Status Symbol::load_variable(memory::Extent* out) const {
  if (is_dry()) return stop_dry_call();
  engine::Module* module = nullptr;
  CUWHY_TRY(library->load(&module, name));
  const auto extent = library->variable_in(*module, name);
  if (!extent) {
    session::log(Unchecked{
        .name = demangle(name), .reason = extent.error().message, .help = kReportIt, .skipped_work = true});
    return Status::InvalidSymbol;
  }
  *out = *extent;
  return Status::Success;
}

}  // namespace cuwhy::device
