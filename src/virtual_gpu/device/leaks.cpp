#include "virtual_gpu/device/leaks.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "core/session/journal.h"
#include "core/session/options.h"
#include "core/support/text.h"
#include "virtual_gpu/device/machine.h"
#include "virtual_gpu/device/native_stack.h"

namespace cuwhy::device {
namespace {

struct Owed {
  u64 size = 0;
  int device = 0;
  SharedStack allocated_at;
};

// By address. Null until the first is noted.
std::map<u64, Owed>* owed = nullptr;

// PyTorch keeps caches and workspaces to the end on purpose, and Python need not destroy its tensors.
bool is_pytorchs() {
  const std::vector<u64> callers = calling_addresses(1);
  const std::string binary = callers.empty() ? "" : frame_at(callers.front()).binary;
  return binary.ends_with("/libc10_cuda.so") || binary.ends_with("/libtorch_cuda.so");
}

void report_leaks(std::optional<int> device, const char* until) {
  struct Total {
    SharedStack allocated_at;
    u64 bytes = 0;
    u64 count = 0;
  };
  std::vector<Total> totals;
  std::erase_if(*owed, [&](const auto& entry) {
    const Owed& leaked = entry.second;
    if (device && leaked.device != *device) return false;
    auto total = std::ranges::find(totals, leaked.allocated_at, &Total::allocated_at);
    if (total == totals.end()) total = totals.insert(total, {leaked.allocated_at});
    total->bytes += leaked.size;
    ++total->count;
    return true;
  });
  std::ranges::stable_sort(totals, std::greater{}, &Total::bytes);
  for (const Total& total : totals) {
    session::log(
        Finding{.code = Code::Leak,
                .message = fmt::format("{} in {} had not been freed when {}", byte_size(total.bytes),
                                       counted(total.count, "allocation"), until),
                .stack = total.allocated_at ? *total.allocated_at : Stack{},
                .help = {"free it on every path, or give it an owner that does so in its destructor"}});
  }
}

// After the program's static destructors, which may free.
[[gnu::destructor]] void report_leaks_at_exit() {
  if (owed == nullptr || in_forked_child()) return;
  const std::unique_lock lock(machine().mutex, std::try_to_lock);
  if (lock) report_leaks(std::nullopt, "the program exited");
}

}  // namespace

void expect_free(const memory::Extent& extent, SharedStack allocated_at) {
  if (!session::options().checks.has(session::Check::Leaks) || is_pytorchs()) return;
  if (owed == nullptr) owed = new std::map<u64, Owed>;
  (*owed)[extent.address] = {extent.size, extent.device, std::move(allocated_at)};
}

void note_free(u64 address) {
  if (owed != nullptr) owed->erase(address);
}

void report_leaks_before_reset(int device) {
  if (owed != nullptr) report_leaks(device, "the device was reset");
}

}  // namespace cuwhy::device
