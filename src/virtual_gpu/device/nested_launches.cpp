#include "virtual_gpu/device/nested_launches.h"

#include <algorithm>
#include <cstring>

#include "core/session/journal.h"
#include "virtual_gpu/checks/kernel_faults.h"
#include "virtual_gpu/device/copy.h"
#include "virtual_gpu/device/launch_limits.h"
#include "virtual_gpu/device/machine.h"
#include "virtual_gpu/device/work/work.h"
#include "virtual_gpu/engine/device_runtime.h"

namespace cuwhy::device {
namespace {

using engine::AccessKind;
using engine::DeviceRuntime;

constexpr u64 kMostRequests = 1 << 20;

LaunchRequest request_for(const DeviceRuntime::Child& child) {
  return {.grid = child.grid,
          .block = child.block,
          .dynamic_shared_bytes = child.dynamic_shared_bytes,
          .cluster = child.kernel->required_cluster};
}

Finding at_launch_of(const DeviceRuntime::Child& child) {
  const DeviceRuntime::Launcher& launcher = child.launcher;
  return {.device_stack = checks::source_lines(*launcher.kernel->program, launcher.position),
          .threads = Threads{launcher.block, launcher.thread},
          .notes = {"it was launched by " + kernel_title(launcher.kernel->name)}};
}

class NestingOperation final : public Operation {
 public:
  NestingOperation(std::shared_ptr<Library> library, engine::LaunchConfig config)
      : library_(std::move(library)), root_(std::move(config)) {}

  Progress advance() override {
    if (!kernel_) {
      started_ = 0;
      start_kernel(root_);
    }
    while (kernel_) {
      if (const Progress progress = kernel_->advance(); progress != Progress::Done) return progress;
      Executing::current()->conclude();
      take_requests();
      while (!kernel_ && !waiting_.empty() && may_go_on()) {
        DeviceRuntime::Request next = std::move(waiting_.front());
        waiting_.pop_front();
        std::visit([this](auto& work) { start(work); }, next.work);
      }
    }
    waiting_.clear();
    return Progress::Done;
  }

  bool changed_memory() const override { return kernel_->changed_memory(); }
  void expect_nothing_from_host() override {
    if (kernel_) kernel_->expect_nothing_from_host();
  }
  void give_up(bool proved) override {
    std::exchange(kernel_, nullptr)->give_up(proved);
    waiting_.clear();
  }

 private:
  KernelLimits limits_of(const DeviceRuntime::Child& child) {
    const std::scoped_lock lock(limits_mutex_);
    LoadedKernel& loaded = library_->kernel_on(root_.device, child.kernel->name);
    loaded.kernel = child.kernel;
    return limits_for(*library_, root_.device, loaded, request_for(child));
  }

  void start_kernel(engine::LaunchConfig config) {
    config.device_runtime =
        &runtime_.emplace(library_->module_on(root_.device), [this](const DeviceRuntime::Child& child) {
          return static_cast<u32>(launch_status(request_for(child), *child.kernel, limits_of(child)));
        });
    kernel_ = kernel_operation(library_, std::move(config));
  }

  // A kernel has ended only when its children have, so they come before whatever follows it.
  void take_requests() {
    kernel_ = nullptr;
    std::vector<DeviceRuntime::Request>& requests = runtime_->requests;
    std::ranges::stable_sort(requests, {}, &DeviceRuntime::Request::is_tail);
    waiting_.insert(waiting_.begin(), std::move_iterator(requests.begin()),
                    std::move_iterator(requests.end()));
    constexpr size_t kPendingLaunchCount = 4;
    if (const u64 limit = machine().gpus.at(root_.device).limits.at(kPendingLaunchCount);
        requests.size() > limit) {
      session::log(Unchecked{
          .name = "the limit of pending launches in " + kernel_title(root_.kernel->name),
          .reason = fmt::format(
              "one kernel asked for over {}, and whether a GPU refuses some depends on timing", limit),
          .help = "raise `cudaLimitDevRuntimePendingLaunchCount` with `cudaDeviceSetLimit`",
          .executed = true});
    }
    if (started_ != 0 || requests.empty()) return;
    session::log(
        Unchecked{.name = "races between " + kernel_title(root_.kernel->name) + " and what it launches",
                  .reason = "they ran one after another, and their order is not checked",
                  .executed = true});
  }

  bool may_go_on() {
    if (failed(machine().gpus.at(root_.device).fault)) return false;
    if (++started_ <= kMostRequests) return true;
    session::log(Unchecked{
        .name = kernel_title(root_.kernel->name),
        .reason = fmt::format("it and its children were still launching after {} launches", kMostRequests),
        .help = "check that their recursion ends",
        .skipped_work = true});
    keep_fault(root_.device, Status::LaunchTimeout);
    return false;
  }

  void start(DeviceRuntime::Child& child) {
    const engine::Kernel& kernel = *child.kernel;
    const LaunchRequest request = request_for(child);
    const Finding place = child.error != 0 ? at_launch_of(child) : Finding{};
    if (failed(check_launch(request, kernel, limits_of(child), this_thread().device, place))) {
      if (!child.error_was_read) await_question();
      return;
    }
    if (child.private_argument) {
      Finding finding = at_launch_of(child);
      finding.code = Code::BadArgument;
      finding.message = fmt::format(
          "argument {} of {} points into the local or shared memory of the kernel that launched it",
          *child.private_argument, kernel_title(kernel.name));
      finding.help = {"pass the value itself, or keep it in global memory"};
      report(std::move(finding));
    }
    engine::LaunchConfig config = root_;
    config.kernel = &kernel;
    config.grid = child.grid;
    config.block = child.block;
    config.cluster = kernel.required_cluster;
    config.dynamic_shared_bytes = child.dynamic_shared_bytes;
    config.parameters = std::move(child.parameters);
    config.resident_blocks = resident_in_all(kernel, request);
    config.cooperative = config.starts_early = false;
    start_kernel(std::move(config));
  }

  void start(const DeviceRuntime::Copy& copy) const {
    const u8* const from = reach(AccessKind::Read, copy.from, copy.size);
    if (u8* const to = from != nullptr ? reach(AccessKind::Write, copy.to, copy.size) : nullptr)
      std::memmove(to, from, copy.size);
    Executing::current()->conclude();
  }

  void start(const DeviceRuntime::Fill& fill) const {
    if (u8* const to = reach(AccessKind::Write, fill.to, fill.size))
      std::memset(to, static_cast<u8>(fill.value), fill.size);
    Executing::current()->conclude();
  }

  u8* reach(AccessKind kind, u64 address, u64 size) const {
    if (size == 0) return nullptr;
    u8* const bytes = checked_bytes("a copy or fill that a kernel asked for", kind, address, size);
    if (bytes == nullptr) keep_fault(root_.device, Status::IllegalAddress);
    if (bytes != nullptr) note_touch(address, size, {}, kind == AccessKind::Read ? Use::Read : Use::Write);
    return bytes;
  }

  const std::shared_ptr<Library> library_;
  const engine::LaunchConfig root_;
  std::mutex limits_mutex_;  // Blocks ask from several threads.
  std::optional<DeviceRuntime> runtime_;
  SharedOperation kernel_;  // The one that is running.
  std::deque<DeviceRuntime::Request> waiting_;
  u64 started_ = 0;
};

}  // namespace

SharedOperation nesting_operation(std::shared_ptr<Library> library, engine::LaunchConfig config) {
  return std::make_shared<NestingOperation>(std::move(library), std::move(config));
}

}  // namespace cuwhy::device
