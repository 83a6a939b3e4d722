#include "virtual_gpu/device/refused_size.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "core/finding/absurd_size.h"
#include "core/support/text.h"
#include "virtual_gpu/device/host_memory.h"
#include "virtual_gpu/device/machine.h"
#include "virtual_gpu/device/profile.h"

namespace cuwhy::device {
namespace {

constexpr u64 kUsualStackDepth = 1 << 20;
constexpr size_t kUsersShown = 3;

// Empty unless something lies there.
std::string what_lies_at(u64 address) {
  if (address < kAbsurdSize) return {};
  const auto allocation = machine().memory.nearest(address);
  if (allocation && allocation->contains(address, 0)) return "the address of a CUDA allocation";
  if (!is_mapped(address)) return {};
  constexpr u64 kStackReach = 8 << 20;
  const bool on_stack = address - address_of(__builtin_frame_address(0)) < kStackReach;
  return on_stack ? "an address on this thread's stack" : "an address in host memory";
}

// PyTorch's cache rounds to 2 MiB, which can carry an address off the top of the stack.
std::optional<Cause> rounded_stack_address(u64 size) {
  constexpr u64 kCacheBlock = 2 << 20;
  const u64 stack = address_of(__builtin_frame_address(0));
  const u64 element = (size + stack / 2) / stack;
  if (size % kCacheBlock != 0 || element < 1 || element > kLargestElement ||
      size - element * stack >= kCacheBlock + element * kUsualStackDepth) {
    return std::nullopt;
  }
  return Cause{
      .id = CauseId::CorruptSize,
      .confidence = Confidence::Likely,
      .message = fmt::format("the size is {} x an address on this thread's stack, near {:#x}, rounded up",
                             element, stack),
      .evidence = {{.value = std::to_string(size)}}};
}

Finding absurd(u64 size) {
  const auto cause =
      corrupt_size(size, Precision::Exact, [](u64 address, u64) { return what_lies_at(address); });
  return absurd_allocation(
      fmt::format("{} was asked for {}, more than any GPU has", this_thread().call, byte_size(size)),
      cause ? cause : rounded_stack_address(size));
}

// The places that hold the most memory.
void add_largest_users(Finding& finding, int device) {
  struct User {
    SharedStack stack;
    u64 bytes = 0;
    u64 count = 0;
    u64 first_address = 0;
  };
  std::map<const Stack*, User> by_stack;
  for (const memory::Allocation& allocation : machine().memory.live_allocations()) {
    if (allocation.device != device || allocation.kind != memory::Kind::Device) continue;
    User& user = by_stack[allocation.allocated_at.get()];
    if (user.count++ == 0) user.first_address = allocation.address;
    user.stack = allocation.allocated_at;
    user.bytes += allocation.size;
  }
  std::vector<User> users;
  users.reserve(by_stack.size());
  for (const auto& [stack, user] : by_stack) users.push_back(user);
  std::ranges::sort(users, {}, [](const User& user) { return std::pair(~user.bytes, user.first_address); });
  users.resize(std::min(users.size(), kUsersShown));
  for (const User& user : users) {
    finding.related.push_back(
        {.role = "allocation",
         .stack = user.stack ? *user.stack : Stack{},
         .message = fmt::format("{} in {}", byte_size(user.bytes), counted(user.count, "allocation"))});
  }
}

}  // namespace

Finding describe_refused_size(int device, memory::Kind kind, u64 size, u64 available) {
  if (size >= kAbsurdSize) return absurd(size);
  Finding finding{.code = Code::OutOfMemory};
  Cause cause{.id = CauseId::OutOfMemory,
              .confidence = Confidence::Proved,
              .evidence = {{.value = std::to_string(size)}}};
  if (kind != memory::Kind::Device) {
    finding.message = fmt::format("{} was asked for {} of host memory", this_thread().call, byte_size(size));
    cause.message = fmt::format("one allocation can have at most {}", byte_size(available));
    finding.causes = {cause};
    return finding;
  }
  const u64 capacity = profile().memory;
  finding.message = fmt::format("an allocation of {} does not fit in the {} that GPU {} has free",
                                byte_size(size), byte_size(available), device);
  if (size > capacity) {
    cause.message = fmt::format("it alone is larger than the GPU's {}", byte_size(capacity));
    finding.help = {"check the shapes on this line: a broadcast may have made the result larger than meant"};
  } else {
    cause.message = fmt::format("{} of the GPU's {} are in use",
                                byte_size(machine().memory.bytes_in_use(device)), byte_size(capacity));
    finding.help = {"use a smaller batch, or free what the largest users hold"};
    add_largest_users(finding, device);
  }
  finding.help.emplace_back("if the real GPU has more memory, say so with --gpu-memory");
  finding.causes = {cause};
  return finding;
}

}  // namespace cuwhy::device
